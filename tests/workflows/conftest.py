import pytest

from bids_idgcn.workflows import publishing
from tests.series_studies import Study


@pytest.fixture
def study(tmp_path):
    return Study.make(tmp_path)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than all the rest of a small analysis, and has tests of its own."""
    monkeypatch.setattr(publishing, "write_report", lambda _, to: (to / "report.html").touch())
