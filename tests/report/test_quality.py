import re

from bids_idgcn.extraction.atlas import table_of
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
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
