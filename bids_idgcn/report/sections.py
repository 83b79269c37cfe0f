"""Which tables and figures the group report holds, and in which order."""

from collections.abc import Mapping

from bids_idgcn.core.results import AtlasMaps, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Block, Paragraph, Picture, Section
from bids_idgcn.report.summary import at_chance
from bids_idgcn.report.tables import cohort_tables, edge_tables, person_tables, score_tables
from bids_idgcn.report.text import on_confounds, on_maps
from bids_idgcn.report.text.wording import count, in_words, number

_Blocks = list[Block | None]
_Plan = list[tuple[str, str, _Blocks]]
_Pictures = Mapping[str, Picture]


def sections(results: Results, pictures: _Pictures) -> list[Section]:
    """Everything between the summary and the methods, without the sections that are empty."""
    scores = score_tables.metrics(results), score_tables.permutations(results)
    comparison = score_tables.comparison(results)
    plan: _Plan = [
        ("predicted", "Predictions", _applied(results, pictures) if results.applied else []),
        ("participants", "Participants", _participants(results)),
        ("performance", "Performance", [pictures.get("roc"), *scores]),
        ("motion", "Motion", [pictures.get("motion"), score_tables.motion(results)]),
        ("subgroups", "Subgroups", [score_tables.subgroups(results)]),
        ("sites", "Results by site", [pictures.get("sites"), score_tables.sites(results)]),
        ("compared", "Methods compared", [pictures.get("methods"), comparison]),
        *(part for maps in results.maps for part in _of_atlas(results, maps, pictures)),
    ]
    if not results.applied:
        plan.append(("people", "Look up a person", _people(results)))
        plan.append(("unlabelled", "Unlabelled participants", _unlabelled(results, pictures)))
    found = [Section(name, title, [b for b in blocks if b]) for name, title, blocks in plan]
    return [section for section in found if section.blocks]


def _participants(results: Results) -> _Blocks:
    samples = results.samples
    included = count(lookup.people(samples), "participant")
    if len(samples) > lookup.people(samples):
        included += f" ({len(samples):,} visits)"
    opening = f"Included: {included} at {count(samples['site'].nunique(), 'site')}"
    unlabelled = lookup.people(samples) - lookup.people(lookup.analysed(results))
    if unlabelled and not results.applied:
        opening += f"; {unlabelled:,} of them had no label, and are in no score"
    opening += f". Excluded: {lookup.people(lookup.left_out(results)) or 'nobody'}."
    link = Paragraph("All such rows are in", link=f"desc-{results.label}_exclusions.tsv")
    return [
        Paragraph(opening),
        cohort_tables.inclusion(results),
        cohort_tables.comparison(results),
        *cohort_tables.exclusions(results),
        link if len(results.exclusions) else None,
    ]


def _about_model(results: Results) -> Paragraph:
    model = results.model
    sites = in_words(model.sites) if len(model.sites) < 4 else count(len(model.sites), "site")
    return Paragraph(
        f"The model was trained on {count(model.participants, 'participant')} from {sites}. It "
        f"predicts {results.classes.positive} above a probability of {number(model.threshold)}. A "
        "probability assumes the training set's mix of the two groups, so it is not a person's "
        "risk in the general population."
    )


def _predictions_link(results: Results) -> Paragraph:
    return Paragraph("Every prediction is in", link=f"desc-{results.label}_predictions.tsv")


def _links(results: Results) -> _Blocks:
    terms = (
        Paragraph(
            f"Every term{lookup.suffix(results, maps)} is in",
            link=f"atlas-{maps.atlas.name}_desc-participants_networks.tsv",
        )
        for maps in results.maps
        if maps.terms is not None
    )
    return [_predictions_link(results), *terms]


def _applied(results: Results, pictures: _Pictures) -> _Blocks:
    if (card := person_tables.card(results)) is None:
        return []
    edges = person_tables.explanations(results) if person_tables.is_listed(results) else None
    figure = pictures.get("probabilities")
    return [_about_model(results), figure, card, edges, *_links(results)]


def _people(results: Results) -> _Blocks:
    if (card := person_tables.card(results)) is None or results.evaluation.cv == "none":
        return [card]
    repeat = " in the first repeat" if results.evaluation.repeats > 1 else ""
    opening = f"A labelled person's probability comes from the fold that held them out{repeat}."
    return [Paragraph(opening), card, *_links(results)]


def _unlabelled(results: Results, pictures: _Pictures) -> _Blocks:
    if (rows := lookup.new_predictions(results)).empty:
        return []
    table = person_tables.predictions(results, rows, "unlabelled-predictions", facts=[])
    return [_about_model(results), pictures.get("probabilities"), table, _predictions_link(results)]


def _of_atlas(results: Results, maps: AtlasMaps, pictures: _Pictures) -> _Plan:
    if lookup.select(maps.edges).empty:
        return []
    start, classes = lookup.prefix(results, maps), results.classes
    of = lookup.suffix(results, maps)
    own = {name.removeprefix(start): p for name, p in pictures.items() if name.startswith(start)}
    networks: _Blocks = [
        on_maps.networks(maps, classes),
        on_maps.stability(maps, "networks"),
        own.get("networks"),
        edge_tables.networks(maps, start),
    ]
    return [
        (f"{start}edges", f"Edges{of}", _edges(results, maps, own)),
        (f"{start}networks", f"Networks{of}", networks),
        (f"{start}lesions", f"Lesions{of}", [own.get("lesions"), edge_tables.lesions(maps, start)]),
    ]


def _edges(results: Results, maps: AtlasMaps, pictures: _Pictures) -> _Blocks:
    start = lookup.prefix(results, maps)
    meaning = (
        "An edge is the connection between two regions. Its importance says how much the model "
        "relies on it, which is not proof that the groups differ there."
    )
    if dropped := int(lookup.flag(lookup.select(maps.edges), "screened_out").sum()):
        meaning += (
            f" Screening dropped {count(dropped, 'edge')} before the network saw them: their "
            "importance is unknown, not zero."
        )
    if not maps.atlas.networks:
        meaning += " The atlas's table has no network column, so there is no summary by network."
    unplaced = (
        f"The atlas {maps.atlas.name} has no coordinates, so the glass brains are left out, and "
        "the model had no spatial graph."
    )
    caution = "The model was not shown to beat chance, so its maps may be noise."
    return [
        Paragraph(caution, warning=True) if at_chance(results) else None,
        on_confounds.verdict(results),
        on_maps.edges(maps) or Paragraph("No edge or network could be tested."),
        on_maps.stability(maps, "findings"),
        edge_tables.leading(maps, results.classes, start),
        pictures.get("edges") if maps.atlas.has_coordinates else Paragraph(unplaced),
        pictures.get("connectogram"),
        Paragraph(meaning),
        on_maps.importance(maps, results.model.started_from),
        edge_tables.stability(maps, start),
        edge_tables.edges(maps, results.classes, start),
        Paragraph("Every edge is in", link=f"atlas-{maps.atlas.name}_desc-edges_importance.tsv"),
        pictures.get("matrix"),
        pictures.get("haufe"),
    ]
