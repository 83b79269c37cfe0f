import json
import shutil
from pathlib import Path

import pytest

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.errors import DataError, MissingInputError
from tests.cohorts import make_cohort, with_atlases

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    cohort, folder = make_cohort(24), tmp_path_factory.mktemp("model")
    IDGCNClassifier().fit(cohort, cohort.labels).save(folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_a_truncated_or_missing_file_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-40])
    with pytest.raises(DataError, match="damaged"):
        IDGCNClassifier.load(folder)
    (folder / name).unlink()
    with pytest.raises(MissingInputError, match=name):
        IDGCNClassifier.load(folder)


def test_an_altered_description_is_refused_but_a_reformatted_one_is_not(folder):
    edit(folder)
    assert IDGCNClassifier.load(folder).threshold_ == 0.5
    edit(folder, Threshold=0.2)
    with pytest.raises(DataError, match="checksum"):
        IDGCNClassifier.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    edit(folder, FormatVersion=4)
    with pytest.raises(DataError, match=r"format 4.*Upgrade"):
        IDGCNClassifier.load(folder)


def test_the_analysis_folder_stands_for_its_model(folder):
    assert IDGCNClassifier.load(folder.parent).origin_.participants == 24


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_model_of_any_kind_gives_what_it_gave_then_also_once_saved_anew(stored, tmp_path):
    """Each was written by the release that brought its format, and never changes."""
    new = with_atlases(*(make_cohort(6, regions, seed=1) for regions in (12, 13)))
    new.samples["age"] = range(6)
    IDGCNClassifier.load(stored).save(tmp_path)
    then = json.loads((stored / "probabilities.json").read_text())
    for folder in (stored, tmp_path):
        assert IDGCNClassifier.load(folder).predict_proba(new)[:, 1] == pytest.approx(
            then, abs=1e-5
        )
