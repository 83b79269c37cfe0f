"""From the diagnoses in a study to labels 0 and 1, without guessing."""

import logging
import re
from collections.abc import Iterable, Sequence

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Classes
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import ASD, CONTROL, Diagnosis, is_code

logger = logging.getLogger(__name__)

FLAGS = ("--negative-label", "--positive-label")
POOLED = " + "
WITHOUT_LABELS = "To predict autism without labels, pass --model abide-asd."
MOST_CODES = 9  # A column with more different numbers is a measure.

Labels = dict[Diagnosis, int]
Options = Sequence[Sequence[str]]  # the values after each of FLAGS


def study_labels(
    found: Sequence[Diagnosis], settings: PhenotypeSettings, where: str, *, required: bool
) -> tuple[Labels, Classes | None]:
    """Label a study by its own two classes. ``where`` names the table and column in messages.

    When options name both classes, other diagnoses get no label.
    """
    options = (settings.negative_label, settings.positive_label)
    labels = _by_name(found, options, Classes(CONTROL, ASD), where)
    labels |= _by_elimination(found, options, labels)
    for label, given in enumerate(options):
        if required and given and label not in labels.values():
            raise DataError(
                f"{where} holds {_shown(found)}, and nobody has {FLAGS[label]} {' '.join(given)}. "
                "Check the spelling, and --label-column."
            )
    values = _distinct(found)
    rest = [value for value in values if value not in labels]
    if rest and len(values) > 1 and not all(options):
        raise _unassigned(where, found, rest)
    sides = [[value for value in values if labels.get(value) == label] for label in (0, 1)]
    if all(sides):
        cases = _name(*reversed(sides))
        # Beside no-TD, TD is a condition.
        if cases == CONTROL and not any(value.names_a_condition for value in sides[0]):
            cases = sides[1][0].cell
        return labels, Classes(_name(*sides), cases)
    if required:
        raise DataError(
            f"{where} gives one class only ({_shown(found)}), and training needs two. Check the "
            f"selection of participants. {WITHOUT_LABELS}"
        )
    return {}, None


def model_labels(
    found: Sequence[Diagnosis], settings: PhenotypeSettings, where: str, classes: Classes
) -> Labels:
    """Label only those who are in one of a saved model's ``classes``."""
    options = (settings.negative_label, settings.positive_label)
    labels = _by_name(found, options, classes, where)
    if any(options):
        labels |= _by_elimination(found, options, labels)
    rest = [value for value in _distinct(found) if value not in labels]
    if codes := [value for value in rest if is_code(value.name) and not all(options)]:
        raise _unassigned(where, found, codes)
    labels = {value: label for value, label in labels.items() if _may_be(value, classes[label])}
    if foreign := [value for value in found if value not in labels]:
        # Without the model's cases, this is a study of something else, and so are its controls.
        labels = labels if 1 in labels.values() else {}
        logger.warning(
            "%s holds %s, and the model tells %s from %s. %s predicted but not scored. If these "
            "are other words for its classes, assign them with %s and %s.",
            *(where, _shown(foreign), classes.positive, classes.negative),
            *("Those participants are" if labels else "Everyone is", *reversed(FLAGS)),
        )
    return labels


def _by_name(found: Sequence[Diagnosis], options: Options, defaults: Classes, where: str) -> Labels:
    """A class takes what its option names or, without one, the values of its default name."""
    labels: Labels = {}
    for label, given in enumerate(options):
        keys = {Diagnosis.parse(text.strip()).key for text in given}
        for value in (value for value in found if value.spellings & keys):
            if labels.setdefault(value, label) != label:
                raise DataError(
                    f'{where}: {" and ".join(FLAGS)} both take "{value.name}". Give it to one.'
                )
    for label in (label for label, given in enumerate(options) if not given):
        usual = [part for part in _parts(defaults[label]) if not is_code(part.name)]
        labels = {value: label for value in found if value in usual} | labels
    return labels


def _by_elimination(found: Sequence[Diagnosis], options: Options, labels: Labels) -> Labels:
    """With one class settled, the only other value is the other class."""
    # A study may have one class only: "--positive-label 1" then still says that 2 is the other.
    coded = [any(Diagnosis.parse(text).nameless for text in given) for given in options]
    unsettled = [label for label in (0, 1) if label not in labels.values() and not coded[label]]
    rest = [value for value in _distinct(found) if value not in labels]
    if len(rest) != 1 or len(unsettled) != 1 or options[unsettled[0]]:
        return {}
    (value,), (label,) = rest, unsettled
    no_case = label == 1 and not value.names_a_condition
    doubtful = no_case or is_code(value.name) or all(one.autism for one in found)
    return {} if doubtful and not any(options) else {value: label}


def _distinct(found: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Each diagnosis once, under a name that does not depend on the order of the rows."""
    return list(dict.fromkeys(sorted(found, key=lambda value: (value.key, value.name, value.cell))))


def _parts(name: str) -> list[Diagnosis]:
    return [Diagnosis.parse(part) for part in name.split(POOLED)]


def _may_be(value: Diagnosis, name: str) -> bool:
    """Whether nothing speaks against counting ``value`` as the model's class ``name``."""
    return value.nameless or any(
        part.nameless or part == value or value.mentions(part.name) for part in _parts(name)
    )


def _name(side: list[Diagnosis], other: list[Diagnosis]) -> str:
    """Pooled subtypes are ASD, unless the study sets them against other kinds of autism."""
    if len(side) > 1 and all(one.autism for one in side) and not any(one.autism for one in other):
        return ASD
    return POOLED.join(value.name for value in side)


def _shown(values: Iterable[Diagnosis]) -> str:
    return listing(f'"{value.name}"' for value in _distinct(values))


def _unassigned(where: str, found: Sequence[Diagnosis], rest: list[Diagnosis]) -> DataError:
    codes = all(value in rest and is_code(value.name) for value in found)
    fractions = any(re.fullmatch(r".*\d[.,]\d+", value.name) for value in rest)
    if codes and len(rest) > (2 if fractions else MOST_CODES):
        return DataError(
            f"{where} holds {len(rest)} different numbers, so it is a measure, and a model tells "
            "two classes apart. Name a column of classes with --label-column; to compare high "
            "scores with low ones, add such a column first."
        )
    if codes and len(rest) <= 2:
        return DataError(
            f"{where} holds {_shown(found)}, and no Levels in a JSON sidecar say which are the "
            "cases. Pass --positive-label (in ABIDE it is 1)."
        )
    return DataError(
        f"{where} holds {_shown(found)}, and nothing says which class has {_shown(rest)}. List "
        "each class's values after --positive-label and --negative-label; those who have another "
        "value are then left out."
    )
