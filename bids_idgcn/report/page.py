"""The group report: one HTML file that needs nothing else, and its figures for publication."""

from pathlib import Path

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.results import MAIN, METHOD_NAMES, NEUTRAL, PACKAGED, REFERENCES, Results
from bids_idgcn.report import lookup, summary
from bids_idgcn.report.figures.gallery import write_figures
from bids_idgcn.report.rendering import render
from bids_idgcn.report.sections import sections
from bids_idgcn.report.text.methods import describe

_ROLES = {MAIN: "This model", NEUTRAL: "Motion taken out"}


def write_report(results: Results, folder: Path) -> None:
    """Write ``report.html`` in ``folder``, and its figures in ``folder/figures``."""
    cards = [
        (
            _ROLES.get(method, "Reference"),
            METHOD_NAMES[method],
            auc,
            lookup.score(results, "balanced_accuracy", method),
        )
        for method in (MAIN, NEUTRAL, PACKAGED, *REFERENCES)
        if (auc := lookup.score(results, "auc", method)).known
    ]
    page = render(
        "group.html",
        results=results,
        version=__version__,
        synthetic=summary.synthetic_notice(results) if results.synthetic else "",
        not_a_diagnosis=summary.NOT_A_DIAGNOSIS,
        summary=summary.summarise(results),
        cards=cards,
        sections=sections(results, write_figures(results, folder)),
        methods=describe(results),
    )
    write_text(folder / "report.html", page)
