import json
import shlex
import subprocess

import pytest
from boutiques import bosh

from bids_idgcn.cli.arguments import parse
from bids_idgcn.core.settings import GROUPS
from bids_idgcn.platforms.boutiques import EXAMPLE, descriptor
from tests.platforms import ROOT

DESCRIPTOR = json.dumps(descriptor())
FORMS = {"shard": "2/3", "dataset": "b=other", "site_map": "new=old", "analysis_level": "group"}


def settings_of(invocation):
    simulated = bosh(["exec", "simulate", DESCRIPTOR, "-i", json.dumps(invocation)])
    command, *argv = shlex.split(simulated.shell_command)
    assert command == "bids-idgcn"
    return parse(argv)


def launch(invocation):
    flags = ["--no-container", "--skip-data-collection"]
    return bosh(["exec", "launch", *flags, DESCRIPTOR, json.dumps(invocation)])


def test_descriptor_is_valid():
    assert subprocess.check_output(["bosh", "validate", ROOT / "boutiques.json"]).strip() == b"OK"


def test_defaults_of_the_descriptor_are_the_defaults_of_the_app():
    assert settings_of(EXAMPLE) == parse(["demo/study", "demo/boutiques", "group"])


def test_every_option_reaches_the_app():
    def unusual(item):
        if item["id"] in FORMS:
            return FORMS[item["id"]]
        if "value-choices" in item:
            return item["value-choices"][-1]
        return {"Flag": True, "Number": min(17, item.get("maximum", 17))}.get(item["type"], "x")

    rivals = ("model_name", "start_from", "start_from_name")  # of model
    inputs = [item for item in descriptor()["inputs"] if item["id"] not in rivals]
    invocation = {
        item["id"]: [unusual(item)] if item.get("list") else unusual(item) for item in inputs
    }
    settings = settings_of(invocation | {"positive_label": ["it's $HOME", "a; b"]})
    for attribute, group in GROUPS.items():
        names = [name for name, *_ in group.options() if name not in rivals]
        assert list(getattr(settings, attribute).given()) == names
    assert settings.phenotypes.positive_label == ("it's $HOME", "a; b")


@pytest.mark.parametrize(
    ("invocation", "options"),
    [
        ({"atlas": "mine.nii.gz", "model": "trained"}, "--atlas mine.nii.gz --model trained"),
        ({"atlas": "a.tsv", "atlas_names": ["HO110", "CC200"]}, "--atlas a.tsv HO110 CC200"),
        ({"model_name": "abide-asd"}, "--model abide-asd"),
        ({"start_from_name": "abide-asd"}, "--start-from abide-asd"),
        ({"start_from": "./trained"}, "--start-from ./trained"),
        ({"where": ["age<18", "sex=M"]}, "--where age<18 sex=M"),
    ],
)
def test_atlases_and_models_go_by_name_or_path(invocation, options):
    expected = parse(["demo/study", "demo/boutiques", "group", *options.split()])
    assert settings_of(EXAMPLE | invocation) == expected


def test_a_container_mounts_paths_and_takes_names_as_they_are(tmp_path, monkeypatch, recorder):
    docker = recorder("docker")
    for folder in ("work", "study", "atlas"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    paths = {"bids_dir": str(tmp_path / "study"), "atlas": str(tmp_path / "atlas")}
    invocation = EXAMPLE | paths | {"atlas_names": ["CC200"], "model_name": "abide-asd"}
    flags = ["--force-docker", "--no-pull", "--skip-data-collection"]
    bosh(["exec", "launch", *flags, DESCRIPTOR, json.dumps(invocation)])
    mounts = {word.split(":")[0] for word in docker()[-1]["argv"] if ":/" in word}
    assert mounts == {str(tmp_path / "work"), *paths.values()}


def test_launch_finds_every_declared_output(study, tmp_path):
    quick = {"epochs": 1, "folds": 2, "ensemble": 1, "nprocs": 1}
    result = launch(
        EXAMPLE | {"bids_dir": str(study), "output_dir": str(tmp_path / "out"), **quick}
    )
    assert result.exit_code == 0, result.stderr
    declared = {output["id"] for output in descriptor()["output-files"]}
    assert {file.boutiques_name for file in result.output_files} == declared


@pytest.mark.parametrize(("folder", "code"), [("empty", 16), ("absent", 66)])
def test_launch_explains_an_exit_code(tmp_path, folder, code):
    (tmp_path / "empty").mkdir()
    result = launch(
        {
            "bids_dir": str(tmp_path / folder),
            "output_dir": str(tmp_path / "out"),
            "analysis_level": "participant",
        }
    )
    assert result.exit_code == code
    assert "input" in result.error_message
