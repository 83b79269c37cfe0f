"""What a value in a label column means."""

import re
from dataclasses import dataclass, field
from typing import Self

from bids_idgcn.core.ids import whole_number
from bids_idgcn.phenotypes.spreadsheets import name_key

ASD, CONTROL = "ASD", "control"


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A value is a class when it has one of the class's own words, and otherwise only harmless ones.
# So "children with autism (ASD)" is ASD, and "ASD sibling", "non-ASD" and "ASD?" are not.
OWN_WORDS = {
    ASD: _set("asd asc aut autism autistic"),
    CONTROL: _set(
        "control controls ctrl ctl ctr con hc tc td tdc nc nt typ typical typically neurotypical "
        "healthy normal"
    ),
}
HARMLESS_WORDS = _set(
    "a an the of with group participant participants subject subjects individual individuals "
    "person people child children adult adults patient patients volunteer volunteers diagnosis "
    "diagnosed spectrum disorder disorders condition developing developed development comparison"
)
NEGATIONS = _set("no non not without")
ABSENT = NEGATIONS | _set("none never negative neg false absent free")
UNAFFECTED = _set("unaffected comparison comparisons volunteer volunteers community neurotypicals")
SUBTYPE_WORDS = _set("asperger aspergers pdd pddnos hfa")
# Values that name no condition, so that only the user can say which class they are.
NAMELESS = _set("yes no true false positive negative pos neg case cases patient patients other")


def words(text: str) -> tuple[str, ...]:
    """Lower-case words. A sign stays with its word, so that -1 is not 1 and ASD- is not ASD."""
    text = whole_number(name_key(text)).casefold()
    if text.isdecimal():
        return (text.lstrip("0") or "0",)
    return tuple(re.sub(r"(?<=\w)-(?=\w)|\s-\s|[_(),./:;]", " ", text).split())


def spelling_key(text: str) -> str:
    """The same for any letter case and spacing. Numbers stay apart, so that 1.1 is not 11."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words(text)))


def usual_name(text: str) -> str | None:
    """``ASD`` or ``control``, if ``text`` is one of the usual ways to say so."""
    telling = set(words(text)) - HARMLESS_WORDS
    if telling & NEGATIONS:
        denied = telling - NEGATIONS
        return CONTROL if denied and denied <= OWN_WORDS[ASD] else None
    return next((name for name, own in OWN_WORDS.items() if telling and telling <= own), None)


def _healthy(description: str) -> bool:
    return bool((OWN_WORDS[CONTROL] | NEGATIONS | UNAFFECTED).intersection(words(description)))


def is_code(text: str) -> bool:
    return len(text) == 1 or bool(re.fullmatch(r"[-+]?[\d.,]+", text))


@dataclass(frozen=True)
class Diagnosis:
    """A value of a label column. Values with the same ``key`` are one diagnosis."""

    key: str
    name: str = field(compare=False)
    spellings: frozenset[str] = field(compare=False)
    cell: str = field(compare=False)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def parse(cls, cell: str, description: str = "") -> Self:
        """``description`` is the value's entry under ``Levels``."""
        cell = words(cell)[0] if whole_number(cell).isdecimal() else whole_number(cell)
        plain = description if description and is_code(cell) else cell
        name = usual_name(cell) or usual_name(description) or plain
        # TD may stand for tic disorder, and HC for Huntington carriers.
        if description and name == CONTROL and len(cell) <= 3 and not _healthy(description):
            name = usual_name(description) or description
        keys = frozenset(spelling_key(text) for text in (cell, description, name) if text)
        return cls(spelling_key(name), name, keys, cell)

    @property
    def nameless(self) -> bool:
        return is_code(self.name) or self.key in NAMELESS

    @property
    def autism(self) -> bool:
        """Whether this is autism or one of its subtypes."""
        return self.name == ASD or bool(SUBTYPE_WORDS.intersection(words(self.name)))

    @property
    def names_a_condition(self) -> bool:
        """Whether this may be taken for the cases unasked, as "no-TD" and "unaffected" may not."""
        spaced = re.sub(r"(?i)^(no?|non|not)(?=td|hc|asd|aut|con|typ|hea|adhd)", "no ", self.name)
        parts = re.findall(r"[^\W\d_]+", spaced.casefold()) or [""]
        denies = ABSENT & {parts[0], parts[-1]} or self.name.endswith("-")
        return not denies and (OWN_WORDS[CONTROL] | UNAFFECTED).isdisjoint(parts)

    def mentions(self, name: str) -> bool:
        """Whether this could be a kind of class ``name``, as "severe autism" is of ASD."""
        if name == ASD and self.autism:
            return True
        mine = set(words(self.name))
        own = OWN_WORDS.get(name, {spelling_key(name)})
        return bool(mine & own) and not mine & NEGATIONS
