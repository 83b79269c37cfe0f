"""Draw the figures that an analysis has data for, and save them for publication."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bids_idgcn.core.atomic import write_bytes
from bids_idgcn.core.results import AtlasMaps, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Picture

if TYPE_CHECKING:
    from bids_idgcn.report.figures.canvas import Drawing


def prefix(results: Results, maps: AtlasMaps) -> str:
    """What the names of an atlas's figures, tables and sections begin with."""
    return "" if maps is results.maps[0] else f"atlas-{maps.atlas.name}_"


def write_figures(results: Results, folder: Path) -> dict[str, Picture]:
    """Write ``folder/figures``, and return each figure by the name of its files."""
    if results.applied and lookup.people(results.samples) <= lookup.HANDFUL:
        return {}
    # Imported late: matplotlib takes longer to load than one participant takes to predict.
    from bids_idgcn.report.figures import canvas

    pictures = {}
    with canvas.style():
        for name, drawing in _drawings(results):
            if drawing is None:
                continue
            canvas.lay_out(drawing.figure, synthetic=results.synthetic)
            images = canvas.export(drawing.figure)
            files = {f"figures/{name}.{extension}": image for extension, image in images.items()}
            for file, image in files.items():
                write_bytes(folder / file, image)
            source = f"data:image/svg+xml;base64,{b64encode(images['svg']).decode()}"
            pictures[name] = Picture(drawing.title, drawing.caption, source, list(files))
    return pictures


def _drawings(results: Results) -> Iterator[tuple[str, "Drawing | None"]]:
    from bids_idgcn.report.figures import cohort_figures, score_figures

    yield "probabilities", cohort_figures.probabilities(results)
    yield "roc", score_figures.roc(results)
    yield "sites", score_figures.sites(results)
    yield "methods", score_figures.methods(results)
    yield "motion", cohort_figures.motion(results)
    for maps in (maps for maps in results.maps if maps.edges is not None):
        # An applied model has no such maps, and so never loads nilearn.
        from bids_idgcn.report.figures import brain_figures, network_figures

        painters = {
            "edges": brain_figures.edges,
            "connectogram": network_figures.connectogram,
            "networks": network_figures.matrix,
            "matrix": brain_figures.matrix,
            "haufe": brain_figures.haufe,
            "lesions": brain_figures.lesions,
        }
        for name, painter in painters.items():
            yield prefix(results, maps) + name, painter(maps, results.classes)
