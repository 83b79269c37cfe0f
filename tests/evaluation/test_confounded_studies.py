"""Studies whose diagnosis a confound gives away, through the command line."""

import numpy as np
import pytest

from bids_idgcn.workflows import publishing
from tests.series_studies import Study, score, sidecar, table


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "write_report", lambda _, to: (to / "report.html").touch())
    return Study.make(tmp_path, 30)


@pytest.mark.parametrize(
    ("column", "codes", "cv"),
    [("sex", (1, 2), "kfold"), ("sex", ("women", "men"), "none"), ("scanner", (7, 3), "kfold")],
)
def test_a_column_that_is_the_diagnosis_is_named_under_any_codes(study, column, codes, cv, capsys):
    study.edit(lambda t: t.assign(**{column: np.take(codes, t["diagnosis"] == "ASD")}))
    folder = study.analyse("--cv", cv)
    assert f"told from {column} alone" in capsys.readouterr().err
    assert table(folder, "edges_importance")["q"].isna().all()
    if cv != "none":
        assert sidecar(folder, "_metrics")["Confounded"]
        assert score(folder, method="confounds") == 1


def test_cases_who_came_band_passed_are_confounded(study, capsys):
    for number in np.flatnonzero(np.arange(30) // 3 % 2):
        filters = {"Bandpass filter": {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.1}}
        study.describe(number, SoftwareFilters=filters)
    folder = study.analyse()
    assert "told from frequency band alone" in capsys.readouterr().err
    assert score(folder, method="confounds") == 1
