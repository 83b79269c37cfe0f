"""The quality page of a participant whose images were read.

Workers draw it for every run, so it does without matplotlib: two small pictures and inline SVG.
"""

import base64
import io

import numpy as np

from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.connectivity.run_quality import Quality
from bids_idgcn.core.records import Array, Atlas, Run
from bids_idgcn.report.rendering import render

_SLICES = 5
_OUTLINE = (230, 159, 0)
# Blue, white and red, which colour-blind readers can tell apart; grey for n/a.
_DIVERGING = np.array([(33, 102, 172), (247, 247, 247), (178, 24, 43)])
_MISSING = (120, 120, 120)


def participant_page(participant_id: str, pages: list[str], synthetic: bool) -> str:
    """One offline page from those that `run_section` drew."""
    sections = [page[page.find("<section>") : page.rfind("</section>")] for page in pages]
    sections = [f"{section}</section>" for section in sections if section]
    return _page(participant_id, sections, synthetic, index="../index.html")


def run_section(
    *,
    run: Run,
    quality: Quality,
    recipe: ExtractionRecipe,
    notes: list[str],
    atlas: Atlas,
    mean_image: Array,
    regions: Array,
    affine: Array,
    coverage: Array,
    displacement: Array | None,
    kept: Array,
    correlation: Array | None,
) -> str:
    """A page of one run's figures. ``regions`` numbers the voxels of ``mean_image`` from 1."""
    motion = None if displacement is None else np.nan_to_num(displacement).round(3).tolist()
    section = render(
        "quality_run.html",
        run=run,
        quality=quality,
        recipe=recipe,
        notes=notes,
        overlay=_png(_overlay(mean_image, regions, affine)),
        coverage=list(zip(atlas.names, coverage.round(3).tolist(), strict=True)),
        motion=motion,
        motion_top=round(max(0.6, 1.1 * (recipe.censor_above or 0), *(motion or [0])), 2),
        censored=np.flatnonzero(~kept).tolist(),
        matrix=None if correlation is None else _png(_colours(correlation)),
    )
    visit = run.visit
    return _page(visit.participant_id, [section], visit.dataset.synthetic, index="../../index.html")


def _page(name: str, sections: list[str], synthetic: bool, index: str) -> str:
    return render(
        "quality_page.html",
        participant_id=name,
        sections=sections,
        synthetic=synthetic,
        index=index,
    )


def _overlay(mean_image: Array, regions: Array, affine: Array) -> Array:
    """Axial slices and a sagittal one, left on the left, with the regions outlined."""
    from nibabel.orientations import apply_orientation, io_orientation

    orientation = io_orientation(affine)
    image = np.nan_to_num(apply_orientation(mean_image, orientation), posinf=0, neginf=0)
    regions = apply_orientation(regions, orientation)
    sizes = np.linalg.norm(affine[:3, :3], axis=0)[np.argsort(orientation[:, 0])]
    low, high = np.percentile(image[::2, ::2, ::2], [1, 99.5])
    # A pixel is 1 mm, or more where a side would have over 250 of them.
    pixel = max(1.0, (sizes * image.shape).max() / 250)
    x, y, z = (
        np.minimum(np.arange(0, side, pixel / size).astype(int), side - 1)
        for side, size in zip(image.shape, sizes, strict=True)
    )

    filled = np.flatnonzero(regions.any(axis=(0, 1)))
    span = filled if len(filled) else z
    levels = np.linspace(span[0], span[-1], _SLICES + 2)[1:-1].astype(int)
    cuts = [np.ix_(x, y, [level]) for level in levels]
    cuts.append(np.ix_([int(image.shape[0] * 0.45)], y, z))
    height = max(len(y), len(z))
    panels = []
    for cut in cuts:
        shape = [len(index.ravel()) for index in cut]
        del shape[2 if cut[2].size == 1 else 0]
        values, labels = (np.rot90(volume[cut].reshape(shape)) for volume in (image, regions))
        grey = np.clip((values - low) / ((high - low) or 1), 0, 1) * 63
        panel = np.repeat(grey.astype(np.uint8)[..., np.newaxis] * 4, 3, axis=2)
        panel[(labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))] = _OUTLINE
        spare = height - len(panel)
        panels.append(np.pad(panel, [(spare // 2, spare - spare // 2), (0, 0), (0, 0)]))
    return np.hstack(panels)


def _colours(matrix: Array) -> Array:
    channels = [np.interp(np.nan_to_num(matrix), [-1, 0, 1], ramp) for ramp in _DIVERGING.T]
    picture = np.stack(channels, axis=-1).astype(np.uint8)
    picture[np.isnan(matrix)] = _MISSING
    return picture


def _png(pixels: Array) -> str:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
