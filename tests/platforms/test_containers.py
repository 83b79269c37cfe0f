import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bids_idgcn import __version__
from scripts.container import entrypoint
from tests.platforms import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
DEFINITION = (ROOT / "Singularity.def").read_text()


def test_both_recipes_have_one_base_and_the_packages_version():
    def base(recipe):
        return re.search(r"BASE_IMAGE=(\S+)", recipe)[1]

    def labels(recipe):
        return dict(re.findall(r'org\.opencontainers\.image\.(\w+)[= ]"?([^"\n]+)', recipe))

    assert base(DOCKERFILE) == base(DEFINITION)
    assert labels(DOCKERFILE) == labels(DEFINITION)
    assert labels(DOCKERFILE)["version"] == __version__


def test_both_recipes_give_the_terms_of_the_packaged_data():
    for recipe in (DOCKERFILE, DEFINITION):
        assert re.search(r"licenses.+Apache-2.0 AND CC-BY-NC-SA-3.0 AND CC-BY-SA-4.0", recipe)
        assert re.search(r"data-terms.+abide-asd.+CC200.+BY-NC-SA.+HO110.+share-alike", recipe)


def test_both_recipes_run_the_same_steps_on_the_same_files():
    def steps(recipe):
        return sorted(" ".join(re.findall(r"sh scripts/container/install.sh (.+)", recipe)).split())

    assert steps(DOCKERFILE) == steps(DEFINITION) != []
    allowed = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert allowed == re.findall(r"^ +(\S+) /opt/build/", DEFINITION, re.MULTILINE)
    assert all((ROOT / name).exists() for name in allowed)


@pytest.mark.parametrize(
    ("variant", "message"),
    [("cpu", "needs TORCH_INDEX"), ("cu126", "needs TORCH_INDEX"), ("gpu", "cuda, cu126 or cpu")],
)
def test_build_refuses_a_variant_that_it_cannot_get(variant, message):
    result = subprocess.run(
        [ROOT / "scripts/container/install.sh", "libraries"],
        env={"TORCH_VARIANT": variant, "TORCH_INDEX": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("command", "argv", "folders"),
    [
        ("bids-idgcn", "--folds 3 /data /out group", ["/out", "/data"]),
        (
            "bids-idgcn",
            "/d /o group --atlas HO110 /a --model /m",
            ["/o", "/d", "HO110", "/a", "/m"],
        ),
        ("bids-idgcn", "/d /o group --start-from abide-asd", ["/o", "/d", "abide-asd"]),
        ("bids-idgcn", "--help", []),
        ("bids-idgcn", "/data /out", []),
        ("bids-idgcn-data", "demo --participants 3 /data", ["/data"]),
        ("bids-idgcn-brainlife", "", ["."]),
    ],
)
def test_entry_point_finds_the_output_folder_silently(command, argv, folders, capsys):
    assert entrypoint.named_folders(command, argv.split()) == [Path(name) for name in folders]
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
@pytest.mark.parametrize(("owner", "expected"), [(1234, "1234 1234 [77]"), (0, "0 0 []")])
def test_entry_point_becomes_the_owner_of_the_output_folder(tmp_path, owner, expected):
    for name, user, group in (("out", owner, owner), ("data", 0, 77)):
        (tmp_path / name).mkdir()
        os.chown(tmp_path / name, user, group)
    program = (
        "from scripts.container.entrypoint import *; become_owner(*map(Path, sys.argv[1:]));"
        "print(os.getuid(), os.getgid(), os.getgroups())"
    )
    argv = [sys.executable, "-c", program, tmp_path / "out/not/made/yet", tmp_path / "data"]
    assert subprocess.check_output(argv, cwd=ROOT, text=True, extra_groups=[]).strip() == expected


def test_entry_point_makes_up_for_a_missing_home_and_tmp(tmp_path, monkeypatch):
    monkeypatch.setattr(entrypoint, "SCRATCH", (str(tmp_path / "absent"), str(tmp_path)))
    for name in ("HOME", "TMPDIR", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    variables = entrypoint.environment()
    assert variables["TMPDIR"] == str(tmp_path)
    assert [Path(variables["HOME"])] == list(tmp_path.iterdir())
    assert "PYTHONPATH" not in variables
