"""The one matcher of ids as people write them to the folders on disk."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bids_idgcn.core.errors import DataError, listing

PREFIXES = {"sub": r"sub(?:ject|j)?", "ses": r"ses(?:sion|s)?"}


def whole_number(cell: str) -> str:
    """Undo what a column of floats does to a code: ``50772.0`` and ``50772,0`` are ``50772``."""
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", cell)


def loose_key(code: str) -> str:
    """Without letter case, punctuation or leading zeros. Numbers stay apart: 1_1 is not 11."""
    parts = re.findall(r"\d+|[^\W\d_]+", whole_number(code).casefold())
    return re.sub(r"(?<!\d) | (?!\d)|(?<!\d)0+(?=\d)", "", " ".join(parts))


def spellings(text: str, entity: str = "sub") -> tuple[str, str, str]:
    """An id without its prefix: as it is, as letters and digits alone, and as its `loose_key`."""
    exact = text.removeprefix(f"{entity}-")
    bare = whole_number(re.sub(rf"(?i)^'?(?:{PREFIXES[entity]}[-_ ]*)?", "", exact))
    return exact, re.sub(r"[\W_]", "", bare.casefold()), loose_key(bare)


def match_ids(
    texts: Iterable[str], ids: Iterable[str], where: object, entity: str = "sub"
) -> dict[str, str]:
    """Map each text that names one of ``ids`` to it. The closest spelling wins; a tie is an error.

    ``ids`` may be a mapping, from each id to the name that it goes by in ``where``.
    """
    names = ids if isinstance(ids, Mapping) else {name: name for name in ids}
    index = defaultdict(list)
    for target, name in names.items():
        for key in enumerate(spellings(name, entity)):
            index[key].append(target)
    matches, written = {}, dict.fromkeys(filter(None, texts))
    for text in written:
        fits = next((index[key] for key in enumerate(spellings(text, entity)) if key in index), [])
        if len(fits) > 1:
            raise DataError(
                f'{where}: "{text}" could be any of {listing(sorted(fits))}. '
                "Write the id that is meant, in full."
            )
        name = names[fits[0]] if fits else None
        # Beside sub-001 itself, sub-01 is somebody else.
        if name and not (text.startswith(f"{entity}-") and name != text and name in written):
            matches[text] = fits[0]
    return matches
