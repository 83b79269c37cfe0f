import re

from bids_idgcn.extraction.atlas import table_of
from bids_idgcn.report.quality import participant_page
from bids_idgcn.workflows.overview import write_overview
from tests.studies import Study, confounds_table


def test_the_page_shows_every_run_offline_and_keeps_names_as_text(tmp_path):
    study = Study(tmp_path)
    table = table_of(study.atlas)
    table.write_text(table.read_text().replace("left back", "<script>x</script>"))
    study.add("sub-01_ses-1_task-rest", confounds=confounds_table(spikes=[40]))
    study.add("sub-01_ses-2_task-rest", sidecar={"RepetitionTime": 0.5})
    for session in "12":
        study.extract(session_id=(session,), fd_thresh=0.5)

    page = study.last_plan.derivatives.page("sub-01").read_text()
    assert page.count("<section>") == 2
    assert "1 of 120" in page
    assert "Excluded: 60 s usable" in page
    assert "<script" not in page
    assert "&lt;script&gt;x" in page
    links = re.findall(r'(?:src|href)="([^"]*)', page)
    assert {link for link in links if not link.startswith("data:")} == {"../index.html"}
    assert page.count("<html") == 1

    root = study.last_plan.derivatives.root
    for part in (path.read_text() for path in root.glob("sub-01/figures/*.html")):
        assert part.startswith("<!doctype html>")
        assert 'href="../../index.html"' in part
    write_overview(root)
    index = (root / "index.html").read_text()
    assert "2 runs of 1 participant, 1 excluded" in index
    assert "60 s usable" in index
    (link,) = set(re.findall(r'href="(sub-[^"]*)', index))
    assert (root / link).read_text() == page


def test_a_figure_of_an_earlier_release_is_joined_too():
    page = participant_page("sub-01", ["<section>\n<h2>run-1</h2>\n</section>"], synthetic=False)
    assert "<section>\n<h2>run-1</h2>\n</section>" in page
