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

    inputs = descriptor()["inputs"]
    invocation = {
        item["id"]: [unusual(item)] if item.get("list") else unusual(item) for item in inputs
    }
    settings = settings_of(invocation | {"positive_label": ["it's $HOME", "a; b"]})
    for attribute, group in GROUPS.items():
        assert list(getattr(settings, attribute).given()) == [name for name, *_ in group.options()]
    assert settings.phenotypes.positive_label == ("it's $HOME", "a; b")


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
