"""The group report: one HTML file that needs nothing else, and its figures for publication."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.results import MAIN, REFERENCES, Results
from bids_idgcn.report import lookup, summary
from bids_idgcn.report.blocks import Cell, estimated
from bids_idgcn.report.gallery import write_figures
from bids_idgcn.report.methods import describe
from bids_idgcn.report.sections import sections


def write_report(results: Results, folder: Path) -> None:
    """Write ``report.html`` in ``folder``, and its figures in ``folder/figures``."""
    environment = Environment(
        loader=PackageLoader("bids_idgcn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("group.html").render(
        results=results,
        version=__version__,
        synthetic=summary.synthetic_notice(results),
        not_a_diagnosis=summary.NOT_A_DIAGNOSIS,
        findings=summary.findings(results),
        cards=_cards(results),
        sections=sections(results, write_figures(results, folder)),
        methods=describe(results),
    )
    write_text(folder / "report.html", page)


def _cards(results: Results) -> list[tuple[str, Cell, Cell]]:
    """The AUC and balanced accuracy of ID-GCN and of both references."""
    return [
        (
            lookup.method_name(method),
            estimated(auc),
            estimated(lookup.score(results, "balanced_accuracy", method), ".0%"),
        )
        for method in (MAIN, *REFERENCES)
        if (auc := lookup.score(results, "auc", method)).known
    ]
