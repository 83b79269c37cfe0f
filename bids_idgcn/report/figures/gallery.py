"""Draw the figures that an analysis has data for, and save them for publication."""

from base64 import b64encode
from pathlib import Path

from bids_idgcn.core.atomic import write_bytes
from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Picture


def write_figures(results: Results, folder: Path) -> dict[str, Picture]:
    """Write ``folder/figures``, and return each figure by the name of its files."""
    if results.applied and lookup.people(results.samples) <= lookup.HANDFUL:
        return {}
    # Imported late: matplotlib takes longer to load than one participant takes to predict.
    from bids_idgcn.report.figures import brain_figures, canvas, cohort_figures, score_figures

    painters = {
        "probabilities": cohort_figures.probabilities,
        "roc": score_figures.roc,
        "sites": score_figures.sites,
        "methods": score_figures.methods,
        "edges": brain_figures.edges,
        "matrix": brain_figures.matrix,
        "haufe": brain_figures.haufe,
        "lesions": brain_figures.lesions,
        "motion": cohort_figures.motion,
    }
    pictures = {}
    with canvas.style():
        for name, painter in painters.items():
            if (drawing := painter(results)) is None:
                continue
            canvas.lay_out(drawing.figure, synthetic=results.synthetic)
            images = canvas.export(drawing.figure)
            files = {f"figures/{name}.{extension}": image for extension, image in images.items()}
            for file, image in files.items():
                write_bytes(folder / file, image)
            source = f"data:image/svg+xml;base64,{b64encode(images['svg']).decode()}"
            pictures[name] = Picture(drawing.title, drawing.caption, source, list(files))
    return pictures
