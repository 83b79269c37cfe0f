"""Names and terms of ABIDE Preprocessed. Nothing heavy is imported here."""

import re
from typing import NamedTuple

BASE_URL = "https://s3.amazonaws.com/fcp-indi/data/Projects/ABIDE_Initiative"
PHENOTYPES = "Phenotypic_V1_0b_preprocessed1.csv"
PIPELINES = {"cpac": "C-PAC", "ccs": "CCS", "dparsf": "DPARSF", "niak": "NIAK"}
STRATEGIES = ("nofilt_noglobal", "nofilt_global", "filt_noglobal", "filt_global")
IMAGES = "func_preproc"
EXTENSIONS = {"rois_ho": ".1D", IMAGES: ".nii.gz", "rois_cc200": ".1D"}  # in order of preference
ATLASES = {"rois_ho": "HO110", "rois_cc200": "CC200"}
PAPER_SITES = (
    "KKI",
    "LEUVEN_1",
    "LEUVEN_2",
    "MAX_MUN",
    "NYU",
    "PITT",
    "TRINITY",
    "UCLA_1",
    "UCLA_2",
    "UM_1",
    "UM_2",
    "USM",
    "YALE",
)
TERMS = (
    "ABIDE's terms: the data are for non-commercial research, under CC BY-NC-SA 3.0. In anything "
    "you publish, credit the Autism Brain Imaging Data Exchange (Di Martino et al. 2014), its "
    "sites and their funding, and the Preprocessed Connectomes Project. "
    "See https://fcon_1000.projects.nitrc.org/indi/abide/."
)


class Variant(NamedTuple):
    """One set of files of the release. None is not chosen, or not known."""

    pipeline: str | None = None
    strategy: str | None = None
    derivatives: tuple[str, ...] = ()

    def otherwise(self, other: "Variant") -> "Variant":
        """Fill what is open from ``other``."""
        return Variant._make(mine or theirs for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        parts = self.pipeline, self.strategy, "+".join(self.derivatives)
        return "/".join(part or "unknown" for part in parts)


DEFAULT = Variant("cpac", "nofilt_noglobal", ("rois_ho",))


def is_abide(title: str) -> bool:
    """Whether a dataset's Name says that it is part of ABIDE I, as the importer's does."""
    return bool(re.search(r"(?<![a-z])abide(?![\W_]*(ii|2)(?![a-z\d]))(?![a-z])", title.lower()))
