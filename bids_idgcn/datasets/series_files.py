"""One run's series as a BIDS table with its sidecar, for both importers."""

from collections.abc import Mapping
from pathlib import Path

from bids_idgcn.core.atomic import write_json, write_text
from bids_idgcn.core.records import Atlas, Processing
from bids_idgcn.extraction.loose import Sheet, region_columns


def series_file(stem: Path, atlas: Atlas) -> Path:
    return Path(f"{stem}_atlas-{atlas.name}_stat-mean_timeseries.tsv")


def write_series(path: Path, sheet: Sheet, atlas: Atlas, sidecar: Mapping[str, object]) -> None:
    rows = sheet.text(region_columns(sheet, atlas))
    write_json(path.with_suffix(".json"), sidecar)
    write_text(path, "\t".join(atlas.names) + f"\n{rows}\n")


def describe_run(repetition_time: float, done: Processing, **more: object) -> dict[str, object]:
    """A sidecar that states only what is known."""
    entries = {
        "TaskName": "rest",
        "RepetitionTime": repetition_time,
        "SamplingFrequency": 1 / repetition_time,
        "NuisanceRegression": done.nuisance_regression,
        "GlobalSignalRegression": done.global_signal_regression,
        "HighPass": done.high_pass,
        "LowPass": done.low_pass,
        **more,
    }
    return {key: value for key, value in entries.items() if value is not None}
