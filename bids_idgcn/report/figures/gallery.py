"""Draw the figures that an analysis has data for, and save them for publication."""

import gc
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from bids_idgcn.core.atomic import write_bytes
from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Picture

if TYPE_CHECKING:
    from bids_idgcn.report.figures.canvas import Drawing


def write_figures(results: Results, folder: Path) -> dict[str, Picture]:
    """Write ``folder/figures``, and return each figure by the name of its files."""
    if results.applied and lookup.people(results.samples) <= lookup.HANDFUL:
        return {}
    # Imported late: matplotlib takes longer to load than one participant takes to predict.
    from bids_idgcn.report.figures import canvas

    pictures, jobs = {}, []
    with canvas.style(), ThreadPoolExecutor(1) as pool:
        for name, drawing in _drawings(results):
            if drawing is None:
                continue
            figure, files = drawing.figure, [f"figures/{name}.svg", f"figures/{name}.png"]
            canvas.lay_out(figure, synthetic=results.synthetic)
            write_bytes(folder / files[0], svg := canvas.as_svg(figure))
            jobs.append(pool.submit(canvas.write_png, folder / files[1], canvas.as_pixels(figure)))
            source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
            pictures[name] = Picture(drawing.title, drawing.caption, source, files)
            del drawing, figure
            gc.collect(0)  # A figure holds its pixels, in a cycle of references.
    for job in jobs:
        job.result()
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
            yield lookup.prefix(results, maps) + name, painter(maps, results.classes)
