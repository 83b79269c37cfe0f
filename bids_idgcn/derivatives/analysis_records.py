"""What an analysis was made from, and how one analysis differs from another.

A record is the content of ``analysis.json``: the ``Settings``, the ``MethodVersion``, digests of
each visit's ``Phenotypes`` and ``Data``, and the ``Files`` that were written for it.
"""

import json
from collections.abc import Mapping
from typing import Any

from bids_idgcn.core.errors import listing
from bids_idgcn.core.options import flag
from bids_idgcn.derivatives.fingerprints import digest

Record = Mapping[str, Any]
RECORD = "analysis.json"


def is_applied(record: Record) -> bool:
    """Whether a saved model is applied, so that nobody's result depends on anybody else."""
    return "model" in record["Settings"]


def is_outdated(stored: Record, record: Record) -> bool:
    """Whether ``stored`` is of another method than ``record``, or does not list its files."""
    return stored.get("MethodVersion") != record["MethodVersion"] or "Files" not in stored


def _shared_settings(record: Record) -> dict[str, Any]:
    """Those that hold for everyone. A model reads each visit in whatever atlases it has."""
    own = ("Atlas", "Extraction") if is_applied(record) else ()  # They are in each visit's Data.
    return {name: value for name, value in record["Settings"].items() if name not in own}


def work_name(record: Record) -> str:
    """A name that two records share if work done for the one is valid for the other."""
    settings = _shared_settings(record) | {"compare": None, "permutations": None}
    people = () if is_applied(record) else (record["Phenotypes"], record["Data"])
    return digest([record["MethodVersion"], settings, *people])


def differences(stored: Record, record: Record) -> list[str]:
    """What would be lost if ``record`` took the place of ``stored``, as far as it is known yet."""
    record = json.loads(json.dumps(record))
    try:
        old, new = _shared_settings(stored), _shared_settings(record)
        if not is_outdated(stored, record):
            return _setting_changes(old, new) + _visit_changes(stored, record, compare_digests=True)
        # Another method digests and names things otherwise, so only what the user chose counts.
        chosen = [name for name in old if name == "Atlas" or name.islower()]
        if is_applied(stored) and is_applied(record):
            chosen.remove("model")
        old, new = ({name: own.get(name) for name in chosen} for own in (old, new))
        return _setting_changes(old, new) + _visit_changes(stored, record, compare_digests=False)
    except (KeyError, TypeError, AttributeError):
        return [f"its {RECORD} is missing or cannot be read"]


def _setting_changes(old: Record, new: Record) -> list[str]:
    def shown(value: Any) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list) else value
        return "not given" if text in (None, "") else str(text)

    def only_adds(name: str) -> bool:
        if name == "compare":
            return set(old.get(name) or ()) <= set(new.get(name) or ())
        return name == "permutations" and (old.get(name) or 0) <= (new.get(name) or 0)

    # Options are lower case. What else defines an analysis is capitalised.
    return [
        f"{flag(name) if name.islower() else name.lower()} was {shown(old.get(name))} and is "
        f"now {shown(new.get(name))}"
        for name in {**old, **new}
        if shown(old.get(name)) != shown(new.get(name)) and not only_adds(name)
    ]


def _visit_changes(old: Record, new: Record, *, compare_digests: bool) -> list[str]:
    before, now = old["Phenotypes"].keys(), new["Phenotypes"].keys()
    changes = {} if is_applied(new) else {"added": now - before, "removed": before - now}
    if compare_digests:
        for part, what in (("Phenotypes", "phenotypes or folds"), ("Data", "data")):
            changed = {k for k, v in new[part].items() if old[part].get(k, v) != v}
            changes[f"with other {what}"] = changed
    return [
        f"{len(visits)} participant{'s' * (len(visits) > 1)} {what} ({listing(sorted(visits), 3)})"
        for what, visits in changes.items()
        if visits
    ]
