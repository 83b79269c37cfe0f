"""The demo through both levels, as `make demo` runs it."""

import hashlib
import json

import pytest
from bids import BIDSLayout

from bids_idgcn.cli import data as data_cli
from bids_idgcn.cli.main import main
from tests.series_studies import read, score, table


def digests(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    study, out = (tmp_path_factory.mktemp("demo") / name for name in ("study", "out"))
    assert data_cli.main(["demo", str(study)]) == 0
    before = digests(study)
    for level in ("participant", "group"):
        assert main([str(study), str(out), level]) == 0
    assert digests(study) == before
    return study, out, out / "group" / "default"


def test_altered_edges_come_out_on_top(demo):
    study, _, folder = demo
    altered = read(study / "altered_edges.tsv").set_index(["region_a", "region_b"])
    top = table(folder, "edges_importance").set_index(["region_a", "region_b"])[: len(altered)]
    assert top["direction"].to_dict() == altered["change"].to_dict()
    assert score(folder) > 0.9
    assert "synthetic" in (folder / "report.html").read_text().lower()


def test_the_packaged_model_can_be_tried_on_it(demo):
    predictions = table(demo[2] / "methods", "AbideAsd_predictions")
    assert predictions["probability"].between(0, 1).tolist() == [True] * 66


def test_the_importance_matrix_holds_the_edge_table(demo):
    matrix, edges = table(demo[2], "_relmat").set_index("Node"), table(demo[2], "edges_importance")
    for edge in edges[::500].itertuples():
        assert matrix.at[edge.region_a, edge.region_b] == edge.importance
        assert matrix.at[edge.region_b, edge.region_a] == edge.importance
    assert edges["importance"].is_monotonic_decreasing


def test_the_validator_finds_no_error(demo, validator_errors):
    assert not validator_errors(demo[1])


def test_pybids_finds_the_participant_files(demo):
    layout = BIDSLayout(demo[1], validate=False, config=["bids", "derivatives"], is_derivative=True)
    people = len(read(demo[0] / "participants.tsv"))
    for suffix, each in (("timeseries", 1), ("relmat", 2)):
        found = layout.get(suffix=suffix, extension=".tsv", atlas="HO110", task="rest")
        assert len(found) == each * people
        assert found[0].get_metadata()["Sources"]


def test_every_column_of_every_table_is_described_in_its_sidecar(demo):
    paths = list(demo[1].rglob("*.tsv"))
    assert len(paths) > 290
    for path in paths:
        header = path.read_text().split("\n", 1)[0].split("\t")
        described = json.loads(path.with_suffix(".json").read_text())
        standard = {"index", "name"} if path.name.endswith("_dseg.tsv") else set()
        assert all(described[name]["Description"] for name in set(header) - standard), path
