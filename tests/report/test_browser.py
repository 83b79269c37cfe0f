import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from bids_idgcn.core.records import Classes
from bids_idgcn.report.page import write_report
from bids_idgcn.workflows.overview import write_overview
from tests.report.mock_folders import store_analysis, store_run
from tests.report.mock_results import mock_results

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

MARKUP = "<script>window.ran = true</script><img src=x>"
SITES = ("<script>", r"$\nope{$", "北京\x07", "Hospital_" * 12, *(f"Site {n}" for n in range(36)))
A4_TEXT_WIDTH = 688

STICKING_OUT = """() => [...document.querySelectorAll("html, body *")]
    .filter((e) => e.clientWidth && e.scrollWidth > e.clientWidth + 1)
    .map((e) => e.className || e.tagName)"""


BROKEN_WORDS = """() => [...document.querySelectorAll("td, th, th button, td small")]
    .flatMap((cell) => [...cell.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
    .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter((word) => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(String))"""
REGION = "7Networks_RH_SalVentAttn_TempOccPar_and_more"


@pytest.fixture(scope="module")
def results():
    results = mock_results(
        participants=400,
        sites=SITES,
        regions=30,
        region_name=REGION,
        classes=Classes("{healthy} & well", "<b>Attention-deficit/hyperactivity disorder</b>"),
    )
    results.maps[0].edges.loc[3, "effect_size"] = np.nan
    results.exclusions.loc[0, "reason"] = MARKUP
    results.maps[0].edges.loc[400, "region_a"] = f"</script>{MARKUP}, front"
    return results


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    store_analysis(root, "main")
    for number in range(1100):
        store_run(root, f"sub-{number:04d}", MeanFramewiseDisplacement=(number % 1099) / 1000)
    write_report(replace(results, title=MARKUP, synthetic=True), root / "group" / "main")
    write_overview(root)
    return root / "group" / "main"


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, folder):
    page = browser.new_page(offline=True)
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()


def column(page, title):
    index = page.locator("#edge-table th").all_text_contents().index(title)
    return page.locator(f"#edge-table td:nth-child({index + 1})").all_text_contents()


def search(page, table, query):
    """The rows that are found, as the text of their cells."""
    page.locator(f".table:has(#{table}) input").fill(query)
    return rows(page, table)


def rows(page, table):
    return page.locator(f"#{table} tbody tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )


def test_the_page_asks_for_nothing_and_shows_every_figure(page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.reload()
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.evaluate("[...document.images].map((i) => i.naturalWidth > 0)") == [True] * 10


def test_users_text_stays_text(page, folder):
    assert page.evaluate("window.ran") is None
    assert page.locator("h1").text_content() == MARKUP
    assert "<script>" in page.locator("#inclusion td").all_text_contents()
    labels = set(ElementTree.parse(folder / "figures" / "sites.svg").getroot().itertext())
    assert {"<script> (10)", r"$\nope{$ (10)", "北京 (10)"} <= {" ".join(t.split()) for t in labels}


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", A4_TEXT_WIDTH)])
def test_nothing_overflows(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(STICKING_OUT) == []


def test_on_a_phone_only_tables_scroll_sideways(page):
    page.set_viewport_size({"width": 390, "height": 700})
    assert set(page.evaluate(STICKING_OUT)) <= {"scroll"}
    assert page.evaluate(BROKEN_WORDS) == []


def test_all_edges_sort_by_number_both_ways_with_missing_values_last(page, results):
    before = sorted(results.maps[0].edges["effect_size"].dropna().round(2))
    for expected in (before, before[::-1]):
        page.get_by_role("button", name="Effect size").click()
        page.locator(".table:has(#edge-table) .more").click()
        *values, last = column(page, "Effect size")
        assert ([float(text) for text in values], last) == (expected, "n/a")


def test_names_sort_from_the_keyboard_in_natural_order(page):
    page.locator("#edge-table").get_by_role("button", name="Region B").press("Enter")
    numbers = [int(name.split()[-2]) for name in column(page, "Region B")]
    assert numbers == sorted(numbers)


def test_a_search_finds_every_edge_of_a_region(page):
    found = search(page, "edge-table", "30 salventattn")
    assert len(found) == 29
    assert all(f"{REGION} 30 Limbic" in row for row in found)
    assert page.locator(".table:has(#edge-table) output").text_content() == "29 rows"


@pytest.mark.parametrize(("query", "size"), [("visual, default", 100), ("Visual, Visual", 45)])
def test_two_phrases_find_the_edges_between_two_networks(page, query, size):
    assert len(search(page, "edge-table", query)) == size


def test_a_name_with_markup_and_a_comma_is_found_as_text(page):
    (row,) = search(page, "edge-table", "src=x>, front")
    assert row[1].startswith(f"</script>{MARKUP}, front")
    assert page.evaluate("window.ran") is None


def test_packed_rows_read_as_those_that_the_page_opens_with(page):
    for table in ("edge-table", "predictions"):
        before = rows(page, table)
        search(page, table, "x")
        assert search(page, table, "") == before


@pytest.mark.parametrize("number", [399, 2])
def test_anyone_can_be_looked_up_and_their_terms_add_up(page, results, number):
    name = f"sub-{number:04d}"
    if number > 300:
        search(page, "predictions", name)
    else:
        page.get_by_role("button", name=name).click()
    everyone = results.predictions["idgcn"]
    probability = everyone["probability"][number]
    assert page.locator(".card h3").text_content() == name
    shown, _, among_cases, _, motion, _ = page.locator(".card dd").all_text_contents()
    assert shown == f"{probability:.2f}"
    assert float(among_cases) == pytest.approx(
        100 * np.mean(everyone["probability"][1::2] < probability), abs=0.51
    )
    assert motion == f"{results.samples['mean_fd'][number]:.2f}"
    place = page.locator(".marker").evaluate("line => line.transform.baseVal[0].matrix.e")
    assert place == pytest.approx(100 * probability, abs=0.51)
    names, values = zip(*rows(page, "terms"), strict=True)
    *terms, total = map(float, values)
    assert {"site", "baseline"} < set(names)
    assert sum(terms) == pytest.approx(total, abs=0.01)
    assert total == pytest.approx(np.log(probability / (1 - probability)), abs=1e-3)


def test_a_search_that_finds_nobody_shows_nobodys_card(page):
    assert search(page, "predictions", "sub-0399x") == []
    sync_api.expect(page.locator(".card")).to_be_hidden()


def test_a_persons_card_leads_to_their_runs_and_the_index_leads_back(page):
    search(page, "predictions", "sub-0399")
    page.locator(".card .quality").click()
    page.wait_for_load_state()
    assert [row[:2] for row in rows(page, "runs")] == [["sub-0399 task-rest", "0.399"]]
    assert page.locator("#runs a").get_attribute("href").startswith("sub-0399/sub-0399_atlas-")
    search(page, "runs", "")
    for _ in range(2):
        page.get_by_role("button", name="Mean displacement").click()
    assert rows(page, "runs")[0][:2] == ["sub-1098 task-rest", "1.098"]
    page.get_by_role("link", name="main").click()
    sync_api.expect(page.locator("#summary")).to_be_visible()


def test_motion_is_on_the_first_screen(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    sync_api.expect(page.locator("#motion-summary")).to_be_in_viewport(ratio=1)


def test_the_synthetic_mark_stays_in_view(page):
    page.locator("#methods").scroll_into_view_if_needed()
    sync_api.expect(page.locator(".synthetic")).to_be_in_viewport()
