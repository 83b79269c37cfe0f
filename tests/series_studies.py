"""A small study of parcel series on disk, and the command line on it."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.studies import make_atlas, write_series
from bids_idgcn.cli.main import main
from tests.cohorts import make_samples, simulate

REGIONS = 24


def read(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


def table(folder, ending):
    (path,) = folder.glob(f"*{ending}.tsv")
    return read(path)


def sidecar(folder, ending):
    (path,) = folder.glob(f"*{ending}.json")
    return json.loads(path.read_text())


def score(folder, metric="auc", scope="overall", method="idgcn"):
    metrics = table(folder, "_metrics").set_index(["method", "scope", "metric"])
    return metrics["value"].sort_index()[method, scope, metric].item()


@dataclass
class Study:
    root: Path
    out: Path
    options: list

    @classmethod
    def make(cls, folder, people=42, labels=None, **signal):
        series = simulate(make_samples(people, labels=labels), REGIONS, **signal)
        options = write_series(folder / "study", make_atlas(REGIONS), series)
        return cls(folder / "study", folder / "out", options)

    @classmethod
    def of(cls, folder, series, options=()):
        """From each atlas's people: id, site, label and series."""
        for atlas, people in series.items():
            write_series(folder / "study", atlas, people)
        return cls(folder / "study", folder / "out", list(options))

    def arguments(self, *options):
        return list(map(str, [self.root, self.out, "group", *self.options, *options]))

    def run(self, *options):
        return main(self.arguments(*options))

    def analyse(self, *options, label="default"):
        assert self.run(*options) == 0
        return self.out / "group" / label

    def edit(self, change):
        path = self.root / "participants.tsv"
        change(read(path)).to_csv(path, sep="\t", index=False, na_rep="n/a")

    def series(self, number):
        return next((self.root / f"sub-{number:05d}").rglob("*_timeseries.tsv"))

    def rewrite(self, number, change):
        """Replace someone's series by ``change`` of its (volumes, regions) array."""
        series = read(self.series(number))
        series[:] = change(series.to_numpy())
        series.to_csv(self.series(number), sep="\t", index=False)

    def describe(self, number, **metadata):
        path = self.series(number).with_suffix(".json")
        path.write_text(json.dumps(json.loads(path.read_text()) | metadata))
