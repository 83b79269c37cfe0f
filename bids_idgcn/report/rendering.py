"""Filling the pages' templates, in which users' text is escaped."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    # Imported late: workers that read series draw no page.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from bids_idgcn.report.tables.packing import pack

    environment = Environment(
        loader=PackageLoader("bids_idgcn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["pack"] = pack
    return environment
