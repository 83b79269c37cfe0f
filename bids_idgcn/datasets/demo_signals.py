"""The synthetic study's brain and scans: neural signal with altered edges, plus nuisance."""

from dataclasses import dataclass
from typing import NamedTuple

import nibabel as nib
import numpy as np
import safetensors.numpy
from nilearn.datasets import load_mni152_template
from scipy import ndimage

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.core.results import PACKAGED
from bids_idgcn.extraction.atlas import packaged_atlas, packaged_image
from bids_idgcn.models.folder import ModelFolder

SPACE = "MNI152NLin2009cAsym"
# Every ninth voxel of the 1 mm atlas, from an offset at which each region keeps two or more.
GRID = np.s_[11:182:9, 16:218:9, 16:171:9]
# The two regions, and whether their correlation is higher (1) or lower (-1) in the ASD group.
ALTERED_EDGES = (
    ("Left Thalamus", "Right Superior Temporal Gyrus posterior division", 1),
    ("Right Caudate", "Left Postcentral Gyrus", 1),
    ("Left Insular Cortex", "Right Lateral Occipital Cortex superior division", 1),
    ("Right Amygdala", "Left Frontal Orbital Cortex", -1),
    ("Left Frontal Medial Cortex", "Right Precuneous Cortex", -1),
    ("Right Middle Frontal Gyrus", "Left Temporal Occipital Fusiform Cortex", -1),
)
ALTERATION, ALTERATION_SD = 0.6, 0.18  # correlation of the two regions' own signals
# So much of the signal has real scans' mean correlations, so that the packaged model can read it.
NETWORK_SHARE = 0.4
BASELINE, SIGNAL, NOISE = 1000.0, 6.0, 1.5  # in image units
HEAD_RADIUS_MM = 50.0


class Site(NamedTuple):
    """A scanner: its protocol, and how strongly its own artefact links the regions."""

    name: str
    repetition_time: float
    volumes: int
    gain: float
    artefact: float


SITES = (
    Site("SyntheticA", 1.5, 200, 1.0, 0.15),
    Site("SyntheticB", 2.0, 160, 0.8, 0.25),
    Site("SyntheticC", 2.5, 136, 1.2, 0.35),
)


@dataclass(frozen=True)
class Brain:
    """The coarse grid. Arrays other than ``mask`` have one entry for each voxel inside it."""

    atlas: Atlas
    affine: Array
    mask: Array
    region: Array  # position in the atlas, or -1
    intensity: Array
    slopes: Array  # (3, voxels): how a shift of the head changes the intensity
    white_matter: Array
    csf: Array
    network: Array  # (regions, regions): mixes independent signals into correlated ones


class Scan(NamedTuple):
    """``voxels`` is (volumes, brain voxels); ``motion`` is (volumes, 6), in mm and radians."""

    voxels: Array
    motion: Array
    dummy_scans: int


def make_brain() -> Brain:
    atlas = packaged_atlas(SPACE)
    image = nib.Nifti1Image.from_filename(packaged_image(SPACE)).slicer[GRID]
    labels = np.asarray(image.dataobj)
    template = load_mni152_template(resolution=1)
    to_template = np.linalg.inv(template.affine) @ image.affine
    t1 = ndimage.affine_transform(
        np.asarray(template.dataobj), to_template, output_shape=labels.shape, order=0
    )
    mask = (t1 > 0.1) | (labels > 0)
    # T2* contrast: fluid is bright, and white matter dark.
    intensity = (BASELINE * (1.4 - 0.6 * t1) * mask).astype(float)
    t1, labels = t1[mask], labels[mask]
    # The third variant has no global signal, so only the nuisance links all regions.
    usual = safetensors.numpy.load(ModelFolder.read(PACKAGED).arrays)["2/0/features/reference"]
    return Brain(
        atlas=atlas,
        affine=image.affine,
        mask=mask,
        region=np.where(labels > 0, np.searchsorted(atlas.labels, labels), -1),
        intensity=intensity[mask],
        slopes=np.stack(np.gradient(intensity))[:, mask] / BASELINE,
        white_matter=(labels == 0) & (t1 > 0.8),
        csf=(labels == 0) & (t1 < 0.5),
        network=np.linalg.cholesky(to_matrices(usual, diagonal=1.0)).T,
    )


def simulate_scan(brain: Brain, site: Site, autistic: bool, rng: np.random.Generator) -> Scan:
    motion = _motion(site.volumes, rng)
    grey = brain.region >= 0
    # Each nuisance source is a time course, and a weight for each voxel.
    physiology = _slow_noise(site, 2, rng)
    drift = np.cos(np.linspace(0, np.pi, site.volumes))[:, None] * rng.normal(0, 1.5)
    shifts = in_millimetres(motion) - in_millimetres(motion).mean(axis=0)
    sources = np.column_stack([physiology, drift, shifts[:, :3], displacement(motion)])
    weights = np.vstack(
        [
            np.where(brain.white_matter, 1.0, np.where(grey, 0.7, 0.2)),
            np.where(brain.csf, 2.0, np.where(grey, 0.5, 0.1)),
            np.ones(len(grey)),
            8 * brain.slopes,
            np.full(len(grey), -2.0),
        ]
    )
    change = sources @ weights
    change[:, grey] += _neural(brain, site, autistic, rng)[:, brain.region[grey]]
    voxels = (brain.intensity + SIGNAL * change).astype(np.float32)
    voxels += NOISE * rng.standard_normal(voxels.shape, dtype=np.float32)
    dummy_scans = int(rng.integers(1, 4))
    voxels[:dummy_scans] *= 1 + 0.1 / np.arange(1, dummy_scans + 1)[:, None]
    return Scan(np.rint(site.gain * voxels), motion, dummy_scans)


def in_millimetres(motion: Array) -> Array:
    return motion * np.repeat([1, HEAD_RADIUS_MM], 3)


def displacement(motion: Array) -> Array:
    """Framewise displacement, with 0 for the first volume."""
    return np.abs(np.diff(in_millimetres(motion), axis=0, prepend=0)).sum(axis=1)


def _slow_noise(site: Site, count: int, rng: np.random.Generator) -> Array:
    """(volumes, count) at unit SD, smooth over the same time whatever the repetition time."""
    white = rng.standard_normal((site.volumes, count))
    slow = ndimage.gaussian_filter1d(white, 1.2 / site.repetition_time, axis=0)
    return slow / slow.std(axis=0)


def _neural(brain: Brain, site: Site, autistic: bool, rng: np.random.Generator) -> Array:
    regions = len(brain.atlas)
    own = _slow_noise(site, regions, rng)
    # Only the two regions' own signals are linked, so that no other edge changes.
    for first, second, direction in ALTERED_EDGES:
        a, b = brain.atlas.names.index(first), brain.atlas.names.index(second)
        mean = ALTERATION * direction * (1 if autistic else -1)
        link = np.clip(rng.normal(mean, ALTERATION_SD), -0.9, 0.9)
        own[:, b] = link * own[:, a] + np.sqrt(1 - link**2) * own[:, b]
    shared = _slow_noise(site, regions, rng) @ brain.network
    # A site's artefact varies smoothly along one axis of the head.
    pattern = np.cos(brain.atlas.centroids[:, SITES.index(site)] / 25)
    artefact = site.artefact * _slow_noise(site, 1, rng) * pattern
    return np.sqrt(1 - NETWORK_SHARE) * own + np.sqrt(NETWORK_SHARE) * shared + artefact


def _motion(volumes: int, rng: np.random.Generator) -> Array:
    """A slow wander from the first volume's position, with one to three jerks."""
    steps = rng.normal(0, rng.uniform(0.01, 0.02), (volumes, 6))
    jerks = rng.choice(np.arange(10, volumes), size=rng.integers(1, 4), replace=False)
    steps[jerks] += rng.choice([-1, 1], (len(jerks), 6)) * rng.uniform(0.1, 0.2, (len(jerks), 6))
    steps[0] = 0
    return steps.cumsum(axis=0) / in_millimetres(np.ones(6))
