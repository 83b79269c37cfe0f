"""From the diagnoses in a study to labels 0 and 1, without guessing."""

import logging
from collections.abc import Collection, Iterable, Sequence

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Classes
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import ASD, CONTROL, Diagnosis, is_code

logger = logging.getLogger(__name__)

OPTIONS = ("--negative-label", "--positive-label")
POOLED = " + "

Sides = tuple[list[Diagnosis], list[Diagnosis]]  # the diagnoses of label 0 and of label 1


def study_labels(
    found: Iterable[Diagnosis], settings: PhenotypeSettings, where: str, *, required: bool
) -> tuple[dict[Diagnosis, float], Classes | None]:
    """Label a study by its own two classes. ``where`` names the table and column in messages."""
    values = _distinct(found)
    options = (settings.negative_label, settings.positive_label)
    sides = _assign(values, options, Classes(CONTROL, ASD), where)
    for flag, given, side in zip(OPTIONS, options, sides, strict=True):
        if given and not side and required:
            raise DataError(
                f"{where} holds {_shown(values)}, and nobody has {flag} {' '.join(given)}. "
                "Check the spelling, and --label-column."
            )
    rest = _rest(values, sides)
    if len(rest) == 1 and (any(options) or not is_code(rest[0].name)):
        _complete(sides, options, rest)
    if rest := _rest(values, sides):
        raise _unassigned(where, values, rest)
    if not all(sides):
        if required:
            raise DataError(
                f"{where} gives one class only ({_shown(values)}), and training needs two. Check "
                "the selection of participants, or apply a trained model with --model."
            )
        return {}, None
    return _labels(sides), Classes(*_names(sides))


def model_labels(
    found: Iterable[Diagnosis], settings: PhenotypeSettings, where: str, classes: Classes
) -> dict[Diagnosis, float]:
    """Label only those who are in one of a saved model's ``classes``."""
    values = _distinct(found)
    options = (settings.negative_label, settings.positive_label)
    sides = _assign(values, options, classes, where)
    rest = _rest(values, sides)
    # A study may have one class only: "--positive-label 1" then still says that 2 is the other.
    codes_given = any(Diagnosis.parse(text).nameless for given in options for text in given)
    if len(rest) == 1 and any(options) and (any(sides) or codes_given):
        _complete(sides, options, rest)
    if codes := [value for value in _rest(values, sides) if is_code(value.name)]:
        raise _unassigned(where, values, codes)
    for side, name in zip(sides, classes, strict=True):
        side[:] = [value for value in side if _may_be(value, name)]
    if foreign := _rest(values, sides):
        # Without the model's cases, this is a study of something else, and so are its controls.
        logger.warning(
            "%s holds %s, and the model tells %s from %s. %s "
            "If these are other words for its classes, assign them with %s.",
            *(where, _shown(foreign), classes.positive, classes.negative),
            "Those participants are predicted but not scored."
            if sides[1]
            else "Everyone is predicted, and nobody is scored.",
            " and ".join(reversed(OPTIONS)),
        )
        if not sides[1]:
            return {}
    return _labels(sides)


def _distinct(found: Iterable[Diagnosis]) -> list[Diagnosis]:
    """One entry for each diagnosis, with all its spellings, whatever the order of the rows."""
    merged: dict[str, Diagnosis] = {}
    for value in sorted(found, key=lambda value: (value.key, value.name)):
        first = merged.get(value.key, value)
        merged[value.key] = Diagnosis(first.key, first.name, first.spellings | value.spellings)
    return list(merged.values())


def _assign(
    values: list[Diagnosis], options: Sequence[Collection[str]], defaults: Classes, where: str
) -> Sides:
    """Each side takes what its option names or, without one, the values of its default class."""

    def named(texts: Iterable[str]) -> list[Diagnosis]:
        keys = {Diagnosis.parse(text.strip()).key for text in texts}
        return [value for value in values if value.spellings & keys]

    sides = (named(options[0]), named(options[1]))
    if both := [value for value in sides[0] if value in sides[1]]:
        raise DataError(
            f"{where}: {' and '.join(OPTIONS)} both take {_shown(both)}. Give it to one of them."
        )
    for side, given, name in zip(sides, options, defaults, strict=True):
        if not given:
            keys = {part.key for part in _parts(name) if not is_code(part.name)}
            side += [value for value in _rest(values, sides) if value.key in keys]
    return sides


def _complete(sides: Sides, options: Sequence[Collection[str]], rest: list[Diagnosis]) -> None:
    """With one class settled, the only other value is the other class."""
    settled = [bool(side or given) for side, given in zip(sides, options, strict=True)]
    two_kinds_of_autism = not any(options) and all(value.autism for value in rest + sides[1])
    if sum(settled) == 1 and not (sides[1] and two_kinds_of_autism):
        sides[settled.index(False)].extend(rest)


def _rest(values: list[Diagnosis], sides: Sides) -> list[Diagnosis]:
    return [value for value in values if value not in sides[0] + sides[1]]


def _parts(name: str) -> list[Diagnosis]:
    return [Diagnosis.parse(part) for part in name.split(POOLED)]


def _may_be(value: Diagnosis, name: str) -> bool:
    """Whether nothing speaks against counting ``value`` as the model's class ``name``."""
    return value.nameless or any(
        part.nameless or part == value or value.mentions(part.name) for part in _parts(name)
    )


def _names(sides: Sides) -> list[str]:
    # Pooled subtypes are ASD, unless the study sets them against other kinds of autism.
    pooled = [len(side) > 1 and all(value.autism for value in side) for side in sides]
    spread = all(any(value.autism for value in side) for side in sides)
    return [
        ASD if is_asd and not spread else POOLED.join(value.name for value in side)
        for side, is_asd in zip(sides, pooled, strict=True)
    ]


def _labels(sides: Sides) -> dict[Diagnosis, float]:
    return {value: float(label) for label, side in enumerate(sides) for value in side}


def _shown(values: Iterable[Diagnosis]) -> str:
    return listing(f'"{value.name}"' for value in values)


def _unassigned(where: str, values: list[Diagnosis], rest: list[Diagnosis]) -> DataError:
    if rest == values and all(is_code(value.name) for value in values):
        return DataError(
            f"{where} holds {_shown(values)}, and no Levels in a JSON sidecar say which are the "
            "cases. Pass --positive-label (in ABIDE it is 1)."
        )
    return DataError(
        f"{where} holds {_shown(values)}, and nothing says which class has {_shown(rest)}. List "
        "each class's values after --positive-label and --negative-label, or write n/a for "
        "participants who are in neither."
    )
