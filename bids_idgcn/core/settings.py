"""Every option of ``bids-idgcn``, declared once. Nothing heavy is imported here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.options import (
    OptionGroup,
    Shard,
    bids_label,
    name_or_path,
    named_folder,
    option,
    site_pair,
)

DESCRIPTION = (
    "Connectivity from preprocessed resting-state fMRI (participant), and diagnosis classification "
    "with an invertible graph network (group). A research tool, not a diagnostic device."
)
POSITIONALS = {
    "bids_dir": "Preprocessed BIDS dataset: fMRIPrep, C-PAC, or parcel time series.",
    "output_dir": "Folder for the results.",
    "analysis_level": "participant extracts connectivity; group also trains or applies a model.",
}
USAGE = "bids-idgcn BIDS_DIR OUTPUT_DIR {participant,group} [options]"
LEVELS = ("participant", "group")
PRESETS = ("default", "paper")
DEVICES = ("auto", "cpu", "cuda")
COMPARISONS = (
    "svm",
    "random-forest",
    "gcn",
    "siamese-gcn",
    "gcn-spatial",
    "idgcn-pca",
    "idgcn-static",
    "idgcn-no-edges",
)


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(OptionGroup):
    """Selection"""

    participant_label: tuple[str, ...] = option(
        (),
        "Participants to use, with or without 'sub-'. Default: all.",
        many=True,
        metavar="LABEL",
        aliases=("--participant_label",),
    )
    session_id: tuple[str, ...] = option(
        (), "Visits to use, with or without 'ses-'. Default: all.", many=True, metavar="LABEL"
    )
    task_id: tuple[str, ...] = option(
        (), "Tasks to use. Default: the resting-state tasks.", many=True, metavar="LABEL"
    )
    space: str | None = option(
        None, "Template space to read, when runs are there in several.", metavar="NAME"
    )
    bids_filter_file: Path | None = option(
        None, "JSON file of pybids entity filters, as fMRIPrep takes it.", Path, metavar="FILE"
    )
    dataset: tuple[tuple[str, Path], ...] = option(
        (),
        "A further dataset; repeat for more. NAME keeps its participants apart from the other "
        "datasets' and is their default site.",
        named_folder,
        many=True,
        metavar="NAME=PATH",
    )
    max_mean_fd: float | None = option(
        None,
        "Leave out of this analysis the runs whose mean framewise displacement is above this. "
        "Default: no limit.",
        float,
        minimum=0,
        metavar="MM",
    )


@dataclass(frozen=True, kw_only=True)
class ExtractionSettings(OptionGroup):
    """Extraction"""

    # None means "not given": a stored extraction or a model may then decide.
    atlas: tuple[str, ...] = option(
        (),
        "Packaged atlases (HO110, CC200), label images in the data's space, or region tables. Each "
        "gets its own ID-GCN, and their log-odds are averaged. Default: HO110.",
        name_or_path,
        many=True,
        metavar="ATLAS",
    )
    repetition_time: float | None = option(
        None,
        "Repetition time of the runs whose files do not state it.",
        float,
        minimum=0.05,
        maximum=10,
        metavar="SECONDS",
    )
    denoise_strategy: str | None = option(
        None,
        "Confounds to regress out: simple, simple+gsr, scrubbing.2, scrubbing.2+gsr, scrubbing.5, "
        "scrubbing.5+gsr, acompcor50 or none. Default: simple, unless already denoised.",
        metavar="NAME",
    )
    fd_thresh: float | None = option(
        None,
        "Censor volumes whose framewise displacement is above this. Default: the strategy's limit.",
        float,
        minimum=0,
        metavar="MM",
    )
    dummy_scans: int | None = option(
        None,
        "Volumes to drop from the start of each run. Default: those marked as not steady-state.",
        int,
        minimum=0,
        metavar="N",
    )
    high_pass: float | None = option(
        None, "High-pass filter cut-off.", float, minimum=0, metavar="HZ"
    )
    low_pass: float | None = option(
        None, "Low-pass filter cut-off.", float, minimum=0, metavar="HZ"
    )
    min_coverage: float | None = option(
        None,
        "A region with a smaller share of valid voxels is n/a. Default: 0.5.",
        float,
        minimum=0,
        maximum=1,
        metavar="SHARE",
    )
    min_time: float | None = option(
        None,
        "Exclude runs with less usable time. Default: 120.",
        float,
        minimum=0,
        metavar="SECONDS",
    )
    window: float | None = option(
        None,
        "Length of the sliding window behind edge variability. Default: 60.",
        float,
        minimum=10,
        metavar="SECONDS",
    )
    extraction_label: str | None = option(
        None,
        "Name of the extraction to write or reuse. Default: named after its denoising and band.",
        bids_label,
        metavar="LABEL",
    )


@dataclass(frozen=True, kw_only=True)
class PhenotypeSettings(OptionGroup):
    """Phenotypes"""

    participants_tsv: Path | None = option(
        None,
        "Table of participants (TSV, CSV or Excel). Default: the dataset's participants.tsv.",
        Path,
        metavar="FILE",
    )
    id_column: str | None = option(
        None, "Column with the participant ids. Default: found by its name.", metavar="NAME"
    )
    label_column: str | None = option(
        None, "Column with the diagnosis. Default: found by its name.", metavar="NAME"
    )
    positive_label: tuple[str, ...] = option(
        (),
        "Values that mean a case; several are pooled. Default: the usual words for autism.",
        many=True,
        metavar="VALUE",
    )
    negative_label: tuple[str, ...] = option(
        (),
        "Values that mean a control; several are pooled. Default: the usual words for it.",
        many=True,
        metavar="VALUE",
    )
    site_column: str | None = option(
        None, "Column with the site. Default: found by its name.", metavar="NAME"
    )
    family_column: str | None = option(
        None,
        "Column of family ids. Relatives stay on one side of every split. Default: found by its "
        "name.",
        metavar="NAME",
    )
    where: tuple[str, ...] = option(
        (),
        "Keep those for whom all of these hold, such as sex=M, site=NYU,YALE, age<18 or "
        "group!=ADHD.",
        many=True,
        metavar="CONDITION",
    )


@dataclass(frozen=True, kw_only=True)
class ModelSettings(OptionGroup):
    """Model"""

    preset: str = option(
        "default", "The most accurate ID-GCN, or the network as published.", choices=PRESETS
    )
    neighbors: int | None = option(
        None,
        "Neighbours of each region in both graphs (k). Default: 3.",
        int,
        minimum=0,
        metavar="K",
    )
    features: int | None = option(
        None,
        "Connectivity features that each region keeps (M). Default: all; 48 in the paper preset.",
        int,
        minimum=1,
        metavar="M",
    )
    dynamic_features: int | None = option(
        None,
        "Variability features that each region keeps (J). Default: 10.",
        int,
        minimum=0,
        metavar="J",
    )
    epochs: int | None = option(
        None,
        "Train by gradient descent for this many epochs. Default: 0 after the default preset's "
        "closed-form fit; 12 in the paper preset.",
        int,
        minimum=0,
        metavar="N",
    )
    batch_size: int | None = option(
        None, "Participants in a gradient step. Default: 32.", int, minimum=1, metavar="N"
    )
    ensemble: int | None = option(
        None, "Networks to train and average. Default: 1.", int, minimum=1, metavar="N"
    )
    covariates: tuple[str, ...] = option(
        (),
        "Columns whose influence is taken out of the score, as learned in each training fold.",
        many=True,
        metavar="COLUMN",
    )
    model: str | None = option(
        None,
        "Apply a model instead of training one: abide-asd, the packaged one, or a saved folder.",
        name_or_path,
        metavar="MODEL",
    )
    start_from: str | None = option(
        None,
        "Train on this study, starting from abide-asd or from a saved model.",
        name_or_path,
        metavar="MODEL",
    )
    site_map: tuple[tuple[str, str], ...] = option(
        (),
        "With --model: a site of this study that is one of the model's sites. Others are unseen.",
        site_pair,
        many=True,
        metavar="NEW=TRAINED",
    )


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(OptionGroup):
    """Evaluation"""

    cv: str = option(
        "kfold",
        "Cross-validation: folds stratified by site and diagnosis, a fold for each site, or none.",
        choices=("kfold", "leave-site-out", "none"),
    )
    folds: int = option(5, "Number of folds.", int, minimum=2, metavar="N")
    repeats: int = option(1, "Repeats of the k-fold split.", int, minimum=1, metavar="N")
    folds_file: Path | None = option(
        None,
        "Your own folds: a table with participant_id and one column of folds for each repeat.",
        Path,
        metavar="FILE",
    )
    compare: tuple[str, ...] = option(
        (),
        "Further methods to score on the same folds.",
        many=True,
        choices=("all", *COMPARISONS),
    )
    permutations: int = option(
        0,
        "Repeat the analysis this often with labels shuffled within site, for p-values.",
        int,
        minimum=0,
        metavar="N",
    )
    analysis_label: str | None = option(
        None,
        "Name of the results folder under group/. Default: the preset, or 'applied' with --model.",
        bids_label,
        metavar="LABEL",
    )

    @property
    def comparisons(self) -> tuple[str, ...]:
        return tuple(name for name in COMPARISONS if {name, "all"} & set(self.compare))


@dataclass(frozen=True, kw_only=True)
class RunSettings(OptionGroup):
    """Running"""

    device: str = option(
        "auto", "Where the network runs. auto takes CUDA when it works.", choices=DEVICES
    )
    nprocs: int | None = option(
        None,
        "Most CPUs to use. Default: all that this process may use.",
        int,
        minimum=1,
        metavar="N",
        aliases=("--n_cpus", "--n-cpus"),
    )
    mem_mb: int | None = option(
        None,
        "Memory to plan for; fewer workers are started if it is short.",
        int,
        minimum=1,
        metavar="MB",
        aliases=("--mem_mb",),
    )
    random_seed: int = option(
        0, "Seed of the folds and of training.", int, minimum=0, maximum=2**32 - 1, metavar="N"
    )
    shard: Shard | None = option(
        None,
        "Do part K of N of the work. A last group call without --shard gathers the parts.",
        Shard.parse,
        metavar="K/N",
    )
    overwrite: bool = option(
        False, "Replace results that came from other input, settings or participants.", bool
    )
    skip_bids_validator: bool = option(
        False,
        "Accepted for BIDS-App launchers. The validator is never run.",
        bool,
        aliases=("--skip_bids_validator",),
    )
    verbose: bool = option(False, "Log details.", bool)


@dataclass(frozen=True)
class Settings:
    """One call of the app."""

    bids_dir: Path
    output_dir: Path
    level: str = "group"
    selection: SelectionSettings = field(default_factory=SelectionSettings)
    extraction: ExtractionSettings = field(default_factory=ExtractionSettings)
    phenotypes: PhenotypeSettings = field(default_factory=PhenotypeSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    running: RunSettings = field(default_factory=RunSettings)

    @classmethod
    def from_options(cls, bids_dir: Path, output_dir: Path, level: str, **options: object) -> Self:
        """Sort options, named as on the command line but with underscores, into their groups."""
        groups = {}
        for attribute, group in GROUPS.items():
            names = [name for name, _, _ in group.options() if name in options]
            groups[attribute] = group(**{name: options.pop(name) for name in names})
        if options:
            raise UsageError(f"Unknown options: {', '.join(options)}.")
        return cls(bids_dir, output_dir, level, **groups)  # type: ignore[arg-type]


GROUPS: dict[str, type[OptionGroup]] = {
    "selection": SelectionSettings,
    "extraction": ExtractionSettings,
    "phenotypes": PhenotypeSettings,
    "model": ModelSettings,
    "evaluation": EvaluationSettings,
    "running": RunSettings,
}
