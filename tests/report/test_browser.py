import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from bids_idgcn.core.records import Classes
from bids_idgcn.report.page import write_report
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


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    results = mock_results(
        participants=240,
        sites=SITES,
        regions=16,
        region_name="7Networks_RH_SalVentAttn_TempOccPar_and_more",
        classes=Classes("{healthy} & well", "<b>Attention-deficit/hyperactivity disorder</b>"),
    )
    results.maps[0].edges.loc[3, "effect_size"] = np.nan
    results.exclusions.loc[0, "reason"] = MARKUP
    folder = tmp_path_factory.mktemp("report")
    write_report(replace(results, title=MARKUP, synthetic=True), folder)
    return folder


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


def test_the_page_asks_for_nothing_and_shows_every_figure(page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.reload()
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.evaluate("[...document.images].map((i) => i.naturalWidth > 0)") == [True] * 8


def test_users_text_stays_text(page, folder):
    assert page.evaluate("window.ran") is None
    assert page.locator("h1").text_content() == MARKUP
    assert "<script>" in page.locator("#inclusion td").all_text_contents()
    labels = set(ElementTree.parse(folder / "figures" / "sites.svg").getroot().itertext())
    assert {"<script> (6)", r"$\nope{$ (6)", "北京 (6)"} <= {" ".join(t.split()) for t in labels}


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", A4_TEXT_WIDTH)])
def test_nothing_overflows(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(STICKING_OUT) == []


def test_on_a_phone_only_tables_scroll_sideways(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert set(page.evaluate(STICKING_OUT)) <= {"scroll"}


def test_edges_sort_by_number_both_ways_with_missing_values_last(page):
    before = sorted(float(text) for text in column(page, "Effect size") if text != "n/a")
    for expected in (before, before[::-1]):
        page.get_by_role("button", name="Effect size").click()
        *values, last = column(page, "Effect size")
        assert ([float(text) for text in values], last) == (expected, "n/a")


def test_names_sort_from_the_keyboard_in_natural_order(page):
    page.get_by_role("button", name="Region B").press("Enter")
    numbers = [int(name.split()[-1]) for name in column(page, "Region B")]
    assert numbers == sorted(numbers)


def test_the_synthetic_mark_stays_in_view(page):
    page.locator("#methods").scroll_into_view_if_needed()
    sync_api.expect(page.locator(".synthetic")).to_be_in_viewport()
