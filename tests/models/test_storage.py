import json
import shutil

import pytest

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.errors import DataError, MissingInputError
from tests.cohorts import make_cohort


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
