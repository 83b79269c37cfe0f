"""Whether a model can read a cohort."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS, Band
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import Array, Atlas, Processing
from bids_idgcn.models.cohort import Cohort

# After global signal regression the mean correlation is within 0.03 of zero; without, it is higher.
_MEAN_WITHOUT_GLOBAL_SIGNAL = 0.04
# Series are nearer to the usual band, up to 0.1 Hz, than to no filter if theirs ends below this.
_BAND_PASSED_HZ = 0.15


def shared_atlases(trained: Sequence[Atlas], given: Sequence[Atlas]) -> dict[int, int]:
    """From the places of the given atlases that a model has, to their numbers in the model.

    Atlases match by label values and names, whatever their space or resolution.
    """
    shared: dict[int, int] = {}
    for (place, new), (number, own) in product(enumerate(given), enumerate(trained)):
        free = place not in shared and number not in shared.values()
        if free and np.array_equal(own.labels, new.labels) and own.names == new.names:
            shared[place] = number
    if not shared:
        _refuse_atlas(trained[0], given[0])
    return shared


def choose_variants(states: Sequence[Processing | None], cohort: Cohort) -> Array:
    """For each sample, the number of the state that is most like what its series have undergone.

    Where global signal regression is not recorded, the scan's mean correlation shows it.
    """
    given, chosen = cohort.processing, np.zeros(len(cohort), dtype=int)
    if len(states) > 1:
        regressed = given and given.global_signal_regression
        if regressed is None:
            regressed = np.nanmean(cohort.correlation, axis=1) < _MEAN_WITHOUT_GLOBAL_SIGNAL
        filtered: Any = _band_passed(given)
        if "band" in cohort.samples:
            filtered = np.array([_band_passed(Band.parse(own)) for own in cohort.samples["band"]])
        misfit = [
            chosen
            + 2 * (regressed != own.global_signal_regression)
            + (filtered != _band_passed(own))
            for own in filter(None, states)
        ]
        chosen = np.argmin(misfit, axis=0)
    for number in np.unique(chosen):
        check_processing(states[number], given)
    return chosen


def _band_passed(state: Processing | Band | None) -> bool:
    return bool(state and state.low_pass and state.low_pass < _BAND_PASSED_HZ)


def _refuse_atlas(trained: Atlas, given: Atlas) -> None:
    regions = [set(zip(a.labels.tolist(), a.names, strict=True)) for a in (trained, given)]
    value, name = min(regions[0] ^ regions[1])
    raise DataError(
        f"The model was trained on atlas {trained.name} ({len(trained)} regions), but the data "
        f"uses {given.name} ({len(given)} regions). Only one of them has the label value "
        f'{value} as "{name}". '
        "Use series of the model's atlas, or a model of this one."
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


def processing_caveats(
    used: Sequence[Processing | None], given: Processing | None, states: Sequence[Processing | None]
) -> list[str]:
    """Differences from the ``used`` ones of a model's ``states`` that cannot be undone."""
    if given is None:
        return []
    caveats = [text for trained in filter(None, used) for text in _differences(trained, given)]
    known = [state.global_signal_regression for state in (*states, given) if state]
    if len(known) == 2 and None in known:
        caveats.append(
            "It is not recorded whether both the model's series and these had global signal "
            "regression. State it as GlobalSignalRegression in their sidecars."
        )
    return list(dict.fromkeys(caveats))


def _differences(trained: Processing, given: Processing) -> Iterator[str]:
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
            yield f"The model's series had {name} {had}, and these have {have}."
