"""Which tables and figures the group report holds, and in which order."""

from collections.abc import Mapping

from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Block, Paragraph, Picture, Section
from bids_idgcn.report.summary import at_chance
from bids_idgcn.report.tables import cohort_tables, edge_tables, score_tables
from bids_idgcn.report.text.wording import count, in_words, number

_Blocks = list[Block | None]


def sections(results: Results, pictures: Mapping[str, Picture]) -> list[Section]:
    """Everything between the summary and the methods, without the sections that are empty."""
    predictions = _predictions(results, pictures)
    scores = score_tables.metrics(results), score_tables.permutations(results)
    comparison = score_tables.comparison(results)
    plan: list[tuple[str, str, _Blocks]] = [
        ("predicted", "Predictions", predictions if results.applied else []),
        ("participants", "Participants", _participants(results)),
        ("performance", "Performance", [pictures.get("roc"), *scores]),
        ("sites", "Results by site", [pictures.get("sites"), score_tables.sites(results)]),
        ("compared", "Methods compared", [pictures.get("methods"), comparison]),
        ("edges", "Edges", _edges(results, pictures)),
        ("lesions", "Lesions", [pictures.get("lesions"), edge_tables.lesions(results.maps[0])]),
        ("motion", "Motion", [pictures.get("motion")]),
        ("unlabelled", "Unlabelled participants", [] if results.applied else predictions),
    ]
    found = [Section(name, title, [b for b in blocks if b]) for name, title, blocks in plan]
    return [section for section in found if section.blocks]


def _participants(results: Results) -> _Blocks:
    samples = results.samples
    included = count(lookup.people(samples), "participant")
    if len(samples) > lookup.people(samples):
        included += f" ({len(samples):,} visits)"
    opening = (
        f"Included: {included} at {count(samples['site'].nunique(), 'site')}. "
        f"Excluded: {lookup.left_out(results) or 'nobody'}."
    )
    excluded = cohort_tables.exclusions(results)
    return [
        Paragraph(opening),
        cohort_tables.inclusion(results),
        cohort_tables.characteristics(results),
        excluded,
        excluded and Paragraph("Every exclusion is in", f"desc-{results.label}_exclusions.tsv"),
    ]


def _predictions(results: Results, pictures: Mapping[str, Picture]) -> _Blocks:
    table = cohort_tables.predictions(results)
    if table is None:
        return []
    model = results.model
    sites = in_words(model.sites) if len(model.sites) < 4 else count(len(model.sites), "site")
    trained = f"The model was trained on {count(model.participants, 'participant')} from {sites}"
    return [
        Paragraph(
            f"{trained}. It predicts {results.classes.positive} above a probability of "
            f"{number(model.threshold)}. A probability assumes the training set's mix of "
            "the two groups, so it is not a person's risk in the general population."
        ),
        pictures.get("probabilities"),
        table,
        Paragraph("Every prediction is in", f"desc-{results.label}_predictions.tsv"),
        cohort_tables.explanations(results),
    ]


def _edges(results: Results, pictures: Mapping[str, Picture]) -> _Blocks:
    maps = results.maps[0]
    if lookup.known(maps.edges, "importance").empty:
        return []
    opening = (
        "An edge is the connection between two regions. Its importance says how much the model "
        "relies on it, which is not proof that the groups differ there."
    )
    if dropped := int(lookup.flag(lookup.select(maps.edges), "screened_out").sum()):
        opening += (
            f" Screening dropped {count(dropped, 'edge')} before the network saw them: their "
            "importance is unknown, not zero."
        )
    caution = "The model was not shown to beat chance, so these maps may be noise."
    return [
        Paragraph(caution, warning=True) if at_chance(results) else None,
        Paragraph(opening),
        pictures.get("edges"),
        edge_tables.stability(maps),
        pictures.get("matrix"),
        edge_tables.edges(maps, results.classes),
        Paragraph("Every edge is in", f"atlas-{maps.atlas.name}_desc-edges_importance.tsv"),
        pictures.get("haufe"),
    ]
