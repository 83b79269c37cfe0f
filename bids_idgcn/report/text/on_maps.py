"""Sentences on where the groups differ, and on how far a map would hold in another cohort."""

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import FINDING_Q, NETWORK_P, AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Paragraph
from bids_idgcn.report.text.wording import confound_words, count, in_words, number

_WEAK_STABILITY = 0.4
_NAMED_PAIRS = 3
_MAPS = {
    "findings": "Maps of group differences",
    "importance": "Importance maps",
    "networks": "Network maps",
}


def edges(maps: AtlasMaps) -> Paragraph | None:
    """How many edges differ between the groups, and how many of those the model relies on."""
    tested = lookup.known(maps.edges, "q")
    if tested.empty:
        return None
    adjusted = f", adjusted for {confound_words(maps.adjusted_for)}" if maps.adjusted_for else ""
    test = f"between the groups (q < {FINDING_Q}{adjusted})"
    differing, leading = int((tested["q"] < FINDING_Q).sum()), len(lookup.leading_edges(maps))
    if not differing:
        return Paragraph(
            f"No edge differs {test}, so there are no findings: the model's most important edges "
            "are not evidence of a difference."
        )
    opening = f"{differing:,} of {count(len(tested), 'edge')} differ{'s' * (differing == 1)} {test}"
    if not leading:
        return Paragraph(f"{opening}, but no edge both differs and is relied on by the model.")
    return Paragraph(f"{opening}. The model also relies on {leading:,} of them (its top 10%).")


def networks(maps: AtlasMaps, classes: Classes) -> Paragraph | None:
    tested = lookup.known(maps.networks, "p_corrected")
    if tested.empty:
        return None
    found = tested[tested["p_corrected"] < NETWORK_P]
    test = f"(corrected p < {NETWORK_P})"
    if found.empty:
        return Paragraph(f"No pair of networks differs between the groups {test}.")
    pairs = [
        f"{row['network_a']} – {row['network_b']} ({'higher' if row['z'] > 0 else 'lower'})"
        for row in found.to_dict("records")
    ]
    return Paragraph(
        f"Of {len(tested):,} pairs of networks, {len(found):,} differ{'s' * (len(found) == 1)} in "
        f"{classes.positive} {test}: {in_words(pairs, most=_NAMED_PAIRS + 1)}."
    )


def importance(maps: AtlasMaps, started_from: str | None) -> Paragraph | None:
    """How far the importance map is this cohort's, and would be another's."""
    if not started_from or maps.edges is None:
        return stability(maps, "importance")
    return Paragraph(
        f"The importance map is mostly that of the model “{started_from}”, which this one was "
        "adapted from. So halves of the cohort agree on it whatever their labels, and it is no "
        "evidence of a difference in this study.",
        warning=True,
    )


def stability(maps: AtlasMaps, kind: str) -> Paragraph | None:
    real, shuffled = (lookup.split_half(maps, kind, labels) for labels in ("real", "shuffled"))
    if not real.known:
        return None
    text = (
        f"{_MAPS[kind]} from two separate halves of the cohort correlate at "
        f"r = {number(real.value)}"
    )
    if not shuffled.known:
        return Paragraph(f"{text}.")
    text += f", against {number(shuffled.value)} with shuffled labels."
    if min(real.value, real.low) <= max(shuffled.value, shuffled.high):
        return Paragraph(
            f"{text} Shuffled labels can agree as well, so the map as a whole is no evidence of "
            "a group difference.",
            warning=True,
        )
    if real.value < _WEAK_STABILITY:
        text += " That is weak: expect another cohort to give another ranking."
    return Paragraph(text)
