"""Whether a model can read a cohort."""

from collections.abc import Mapping, Sequence

import numpy as np

from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import Atlas, Processing


def check_atlas(trained: Atlas, given: Atlas) -> None:
    """Atlases match by label values and names, whatever their space or resolution."""
    if np.array_equal(trained.labels, given.labels) and trained.names == given.names:
        return
    regions = [set(zip(a.labels.tolist(), a.names, strict=True)) for a in (trained, given)]
    value, name = min(regions[0] ^ regions[1])
    raise DataError(
        f"The model was trained on atlas {trained.name} ({len(trained)} regions), but the data "
        f"uses {given.name} ({len(given)} regions). Only one of them has the label value "
        f'{value} as "{name}". '
        "Pass the model's atlas with --atlas."
    )


def check_site_map(trained: Sequence[str], site_map: Mapping[str, str]) -> None:
    if unknown := sorted(set(site_map.values()) - set(trained)):
        raise UsageError(
            f"--site-map names {listing(unknown)}, but the model's sites are "
            f"{listing(trained, 30)}."
        )


def check_processing(trained: Processing | None, given: Processing | None) -> None:
    """Refuse series whose preparation would move every prediction."""
    if trained is None or given is None:
        return
    for step, name in (
        ("global_signal_regression", "global signal regression"),
        ("nuisance_regression", "nuisance regression"),
    ):
        had, has = getattr(trained, step), getattr(given, step)
        if None not in (had, has) and had != has:
            raise DataError(
                f"The model's series had {'' if had else 'no '}{name}, but these have "
                f"{'had it' if has else 'not'}, which would shift every prediction. Extract them "
                "with a matching --denoise-strategy, or use a model trained on data like this."
            )
    if trained.window != given.window:
        raise DataError(
            f"The model's variability used windows of {trained.window:g} s, but this extraction "
            f"uses {given.window:g} s. Pass --window {trained.window:g}."
        )


def processing_doubts(trained: Processing | None, given: Processing | None) -> list[str]:
    """Differences that cannot be ruled out or undone, as sentences."""
    if trained is None or given is None:
        return []
    doubts = []
    if None in (trained.global_signal_regression, given.global_signal_regression):
        doubts.append(
            "It is not recorded whether both the model's series and these had global signal "
            "regression. State it as GlobalSignalRegression in their sidecars."
        )
    # Every strategy removes the slowest drifts, whether or not a high-pass is recorded.
    high_passes = {max(p.high_pass or 0, COSINE_HIGH_PASS) for p in (trained, given)}
    strategies = {p.strategy for p in (trained, given) if p.strategy}
    for name, shown, differs in (
        ("low-pass", "{:g} Hz", trained.low_pass != given.low_pass),
        ("high-pass", "{:g} Hz", len(high_passes) > 1),
        ("strategy", "{}", len(strategies) > 1),
        ("fd-thresh", "{:g} mm", trained.fd_thresh not in (None, given.fd_thresh)),
    ):
        if differs:
            values = (getattr(p, name.replace("-", "_")) for p in (trained, given))
            had, have = (shown.format(value) if value else "none" for value in values)
            doubts.append(f"The model's series had {name} {had}, and these have {have}.")
    return doubts
