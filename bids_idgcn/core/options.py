"""How an option is declared. The parser, ``boutiques.json`` and the options page all read this."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.limits import MAX_LABEL_LENGTH


@dataclass(frozen=True)
class Option:
    """One command-line option. ``parse`` is ``bool`` for a switch; ``many`` takes a list."""

    help: str
    parse: Callable[[str], Any] = str
    metavar: str | None = None
    many: bool = False
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    aliases: tuple[str, ...] = ()

    def checked(self, name: str, value: Any) -> Any:
        """A value from Python as the command line would give it; one out of range is refused."""
        if self.parse is bool and isinstance(value, str):
            self._refuse(name, "True or False", value)
        if value is None or self.parse is bool:
            return () if self.many else value
        several = self.many and isinstance(value, Iterable) and not isinstance(value, str)
        given = value.items() if isinstance(value, Mapping) else value if several else [value]
        items = tuple(self._parsed(name, item) for item in given)
        for item in items:
            if self.choices and item not in self.choices:
                self._refuse(name, f"one of {', '.join(self.choices)}", item)
            if isinstance(item, float) and not math.isfinite(item):
                self._refuse(name, "a finite number", item)
            if self.minimum is not None and item < self.minimum:
                self._refuse(name, f"at least {self.minimum}", item)
            if self.maximum is not None and item > self.maximum:
                self._refuse(name, f"at most {self.maximum}", item)
        return items if self.many else items[0]

    def _parsed(self, name: str, item: Any) -> Any:
        text = (
            "=".join(map(str, item)) if self.many and isinstance(item, tuple | list) else str(item)
        )
        try:
            return self.parse(text)
        except ValueError as error:
            raise UsageError(f"{flag(name)}: {error}") from error

    @staticmethod
    def _refuse(name: str, expected: str, item: object) -> None:
        raise UsageError(f"{flag(name)} must be {expected}, not {item!r}.")


def option(default: Any, help: str, parse: Callable[[str], Any] = str, **details: Any) -> Any:
    """Declare a dataclass field that is also a command-line option."""
    return field(default=default, metadata={"option": Option(help, parse, **details)})


def described(declared: Option, default: object) -> str:
    """An option's help, with its default where that is a value."""
    if declared.parse is bool or default in (None, ()):
        return declared.help
    return f"{declared.help} Default: {default}."


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """Settings on one topic, checked as they are made. The docstring titles the topic."""

    def __post_init__(self) -> None:
        for name, _, declared in self.options():
            object.__setattr__(self, name, declared.checked(name, getattr(self, name)))

    @classmethod
    def options(cls) -> Iterator[tuple[str, Any, Option]]:
        """Yield the name, default and declaration of each option."""
        for item in fields(cls):
            yield item.name, item.default, item.metadata["option"]

    def given(self) -> dict[str, Any]:
        """The options whose value is not the default."""
        return {
            name: getattr(self, name)
            for name, default, _ in self.options()
            if getattr(self, name) != default
        }


def bids_label(text: str) -> str:
    """Accept text that is safe inside a BIDS file name, and so cannot lead out of a folder."""
    if not re.fullmatch(rf"[A-Za-z0-9]{{1,{MAX_LABEL_LENGTH}}}", text):
        raise UsageError(
            f"{text!r} goes into file names, so it must be 1 to {MAX_LABEL_LENGTH} letters "
            "and digits."
        )
    return text


class Shard(NamedTuple):
    """Part ``number`` (from 1) of ``total`` parts of the work."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"Expected K/N with K from 1 to N, such as 1/4, not {text!r}.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def owns(self, key: str) -> bool:
        """Whether this shard does the work named ``key``, whatever other work there is."""
        return int.from_bytes(hashlib.sha256(key.encode()).digest()) % self.total == self.number - 1


def name_or_path(text: str) -> str:
    """A packaged name or a path. It stays text: ``./name`` is a path and ``name`` is not."""
    return text


def _pair(text: str, form: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not left or not right:
        raise UsageError(f"Expected {form}, not {text!r}.")
    return left, right


def named_folder(text: str) -> tuple[str, Path]:
    name, path = _pair(text, "NAME=PATH")
    return bids_label(name), Path(path).expanduser()


def site_pair(text: str) -> tuple[str, str]:
    return _pair(text, "NEW=TRAINED")
