"""fMRIPrep's confounds table.

nilearn's ``load_confounds`` finds the table by itself, and takes another run's when a run has none.
So the columns are picked here, and the tests compare every strategy with nilearn's.
"""

from pathlib import Path

import numpy as np

from bids_idgcn.bids.names import read_json, without_hash
from bids_idgcn.connectivity.recipe import Strategy
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array
from bids_idgcn.extraction.numbers import read_numbers

DISPLACEMENT = "framewise_displacement"
COMPCOR_VARIANCE = 0.5


class Confounds:
    """The columns of a table with a row for each volume."""

    def __init__(self, path: Path, volumes: int | None = None) -> None:
        header, values = read_numbers(path)
        if volumes is not None and len(values) != volumes:
            raise DataError(
                f"{path} has {len(values)} rows, but its run has {volumes} volumes. If some were "
                "cut from the image, use the whole image with --dummy-scans."
            )
        names = [name.lower() for name in header]
        if len(set(names)) < len(names):
            raise DataError(f"{path} has two columns of the same name.")
        self.path, self.volumes = path, len(values)
        self._columns = dict(zip(names, values.T, strict=True))

    @property
    def displacement(self) -> Array | None:
        """Framewise displacement in mm, NaN for the first volume.

        If XCP-D filtered breathing out of the motion, it censored by the filtered displacement.
        """
        values = self._columns.get(f"{DISPLACEMENT}_filtered", self._columns.get(DISPLACEMENT))
        return None if values is None or np.isnan(values).all() else values

    @property
    def dummy_scans(self) -> int:
        """The number of volumes up to the last one that is not steady-state."""
        marks = self._starting("non_steady_state").values()
        return max(
            (int(volume) + 1 for mark in marks for volume in np.flatnonzero(mark > 0)), default=0
        )

    @property
    def cosines(self) -> dict[str, Array]:
        return self._complete(list(self._starting("cosine")))

    def regressors(self, strategy: Strategy) -> dict[str, Array]:
        """A strategy's regressors, without the cosines."""
        # Expansions are computed as fMRIPrep does, because it wrote none before version 1.4.
        columns = self._complete([*strategy.expanded, *strategy.plain])
        for name in strategy.expanded:
            change = np.diff(columns[name])
            change = np.append(change[0], change)
            columns[f"{name}_derivative1"] = change
            columns[f"{name}_power2"] = columns[name] ** 2
            columns[f"{name}_derivative1_power2"] = change**2
        return columns | (self._complete(self._compcor()) if strategy.compcor else {})

    def _compcor(self) -> list[str]:
        """The first components that explain half of the variance; the table may hold them all."""
        sidecar = self.path.with_suffix(".json")
        entries = read_json(sidecar) if sidecar.exists() else {}
        described = {without_hash(name): entry for name, entry in entries.items()}
        names = [
            name
            for name in self._starting("a_comp_cor")
            if described.get(name, {}).get("Mask") == "combined"
        ]
        if not names:
            raise DataError(
                f"{sidecar} is missing or describes no aCompCor components of the combined mask "
                "(fMRIPrep 1.4 and later write them). Choose another --denoise-strategy."
            )
        names.sort(key=lambda name: (len(name), name))
        explained = [described[name].get("CumulativeVarianceExplained") or 0 for name in names]
        return names[: sum(share < COMPCOR_VARIANCE for share in explained) + 1]

    def _starting(self, prefix: str) -> dict[str, Array]:
        return {name: values for name, values in self._columns.items() if name.startswith(prefix)}

    def _complete(self, names: list[str]) -> dict[str, Array]:
        if absent := [name for name in names if name not in self._columns]:
            raise DataError(
                f"{self.path} lacks the columns {listing(absent)}. Expected the confounds of "
                "fMRIPrep 1.2 or later; otherwise choose another --denoise-strategy."
            )
        if holed := [name for name in names if not np.isfinite(self._columns[name]).all()]:
            raise DataError(f"{self.path}: the columns {listing(holed)} have missing values.")
        return {name: self._columns[name] for name in names}
