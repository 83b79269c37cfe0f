"""What the cells say: numbers, sexes, sites and families, however they are written."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.ids import loose_key, whole_number
from bids_idgcn.phenotypes.columns import is_about
from bids_idgcn.phenotypes.statements import Statements

logger = logging.getLogger(__name__)

SEXES = dict.fromkeys(["m", "male", "males", "man", "men", "boy", "boys"], "M") | dict.fromkeys(
    ["f", "female", "females", "woman", "women", "girl", "girls"], "F"
)
NO_FAMILY = {"none", "no", "singleton", "unrelated"}
_NUMBERING = re.compile(r"\d+|(?<![A-Z])[A-Z]$|(?<=[ _-])[a-z]$")  # as in UM_1, SiteA and site_b


def number(cell: str) -> float | None:
    """A number with a decimal point or comma, perhaps with its unit, or BIDS's capped 89+."""
    digits = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?"
    match = re.fullmatch(rf"({digits}) ?(?:\+|y|yrs?|years?|mm)?", cell.casefold())
    return float(match[1].replace(",", ".")) if match else None


@cache
def category_key(cell: str) -> str:
    """The same for any letter case, accents, spacing and punctuation. Signs count: A+ is not A-."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", cell))
    return (loose_key(letters) or cell) + "".join(re.findall(r"[+<>]|^-|-$", cell))


def one_spelling(cells: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each category, by its key."""
    counts = Counter(sorted(map(whole_number, cells)))
    return {category_key(cell): cell for cell, _ in reversed(counts.most_common())}


def sites(said: Statements) -> list[str]:
    spelled = _speller(said, "site")
    names = said.values("site", lambda cell, _: spelled(cell))
    _warn_if_alike(set(filter(None, names)))
    expected = said.datasets_with("site")
    found = [
        name or visit.dataset.name or ("unknown" if visit.dataset in expected else "all")
        for visit, name in zip(said.visits, names, strict=True)
    ]
    unknown = (v.participant_id for v, s in zip(said.visits, found, strict=True) if s == "unknown")
    if siteless := dict.fromkeys(unknown):
        logger.warning('No site is given, so it is "unknown": %s', listing(siteless))
    return found


def _warn_if_alike(names: set[str]) -> None:
    for pair in combinations(sorted(names), 2):
        short, long = sorted(map(category_key, pair), key=len)
        if _NUMBERING.findall(pair[0]) == _NUMBERING.findall(pair[1]) and (
            long.startswith(short) or SequenceMatcher(None, short, long).ratio() > 0.8
        ):
            logger.warning(
                '"%s" and "%s" are taken as two sites. If they are one, write them alike.', *pair
            )


def sexes(said: Statements) -> list[str | None]:
    """M or F where that is known. Other codes stay, since a confound needs no meaning."""
    spelled = _speller(said, "sex")

    def sex(cell: str, meaning: str) -> str:
        return SEXES.get(category_key(meaning)) or SEXES.get(category_key(cell)) or spelled(cell)

    return said.values("sex", sex)


def _speller(said: Statements, field: str) -> Callable[[str], str]:
    """All rows count, so that a category's name does not depend on who is selected."""
    names = one_spelling(cell for t in said.having(field) for cell in t.cells[t.columns[field]])
    return lambda cell: names[category_key(cell)]


def families(said: Statements) -> list[str]:
    """Each visit's group for splitting. Family ids hold within a table, as they are written."""
    ids = said.values("family", lambda cell, _: whole_number(cell))
    scopes = {person.dataset: person.dataset.name or "" for person in said.everyone}
    for table in said.tables:  # Datasets that have a table in common take one name.
        served = {person.dataset for person in table.place.everyone}
        scopes |= dict.fromkeys(served, min(map(scopes.__getitem__, served), default=""))
    groups, spelled = [], dict[str, str]()
    for visit, name in zip(said.visits, ids, strict=True):
        if not name or name.casefold() in NO_FAMILY:
            groups.append(visit.participant_id)
            continue
        groups.append(f"family:{scopes[visit.dataset]}:{loose_key(name)}")
        if (first := spelled.setdefault(groups[-1], name)) != name:
            raise DataError(
                f'{said.where("family")} holds "{first}" and "{name}", which may be one family or '
                "two. Write them alike, or give them different letters or numbers."
            )
    if spelled:
        logger.info("Relatives stay together, by %s.", said.where("family"))
    return groups


def measures(said: Statements, field: str) -> tuple[list[float], list[str | None]]:
    """Ages or motion as numbers; and as text if most are not numbers, as age bands are not."""
    numbers = np.array(said.values(field, lambda cell, _: _amount(cell)), dtype=float)
    texts = said.values(field, lambda cell, _: cell if _amount(cell) is None else None)
    if unread := list(filter(None, texts)):
        shown = listing(dict.fromkeys(unread), 4)
        logger.warning("%s holds %s, taken as no number.", said.where(field), shown)
    return numbers.tolist(), texts if len(unread) > np.isfinite(numbers).sum() else []


def _amount(cell: str) -> float | None:
    value = number(cell)
    return value if value is not None and value >= 0 else None


def typed(column: "pd.Series[str]") -> pd.Series:
    """Numbers where all values are, except for codes of equipment; otherwise categories."""
    cells = column.dropna()
    numbers = {cell: number(cell) for cell in cells.unique()}
    if None not in numbers.values() and not is_about(str(column.name), "site", "sex", "equipment"):
        return column.map(numbers).astype(float)
    names = one_spelling(cells)
    return column.map({cell: names[category_key(cell)] for cell in numbers})
