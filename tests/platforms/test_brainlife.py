import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

from bids_idgcn import __version__
from bids_idgcn.cli import brainlife as brainlife_cli
from bids_idgcn.cli import main as cli
from tests.platforms import ROOT


@pytest.fixture(scope="module")
def workspace(study, tmp_path_factory):
    """The folders that `make demo` leaves, which the sample configurations name."""
    folder = tmp_path_factory.mktemp("brainlife")
    (folder / "study").symlink_to(study)
    assert cli.main([str(study), str(folder / "out"), "participant", "--nprocs=1"]) == 0
    return folder


@pytest.fixture
def task(workspace, request, monkeypatch):
    folder = workspace / re.sub(r"\W", "_", request.node.name)
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("BIDS_IDGCN_IMAGE", "SERVICE"):
        monkeypatch.delenv(name, raising=False)

    def configure(level, **changes):
        sample = json.loads((ROOT / f"docs/examples/brainlife-{level}.json").read_text())
        Path("config.json").write_text(json.dumps(sample | {"nprocs": 1} | changes))

    return configure


def messages(kind):
    shown = json.loads(Path("product.json").read_text())["brainlife"]
    return [message["msg"] for message in shown if message["type"] == kind]


def test_main_extracts_what_the_command_line_extracts(task, workspace):
    task("participant")
    subprocess.run([ROOT / "main"], check=True)
    (matrix,) = Path("output").rglob("*_stat-pearsoncorrelation_*_relmat.tsv")
    assert matrix.read_text() == (workspace / "out" / matrix.relative_to("output")).read_text()
    assert messages("success") == ["Connectivity for sub-01."]
    assert any("synthetic" in text for text in messages("warning"))
    assert {path.name for path in Path().iterdir()} == {"config.json", "output", "product.json"}


def test_group_task_shows_its_scores(task):
    task("group", epochs=1, folds=2, ensemble=1)
    assert brainlife_cli.main([]) == 0
    analysis = Path("output/group/default")
    assert len(pd.read_csv(analysis / "desc-default_predictions.tsv", sep="\t")) == 12
    summary = json.loads((analysis / "desc-default_metrics.json").read_text())["Summary"]
    assert summary[0] in messages("info")
    assert Path("product.json").stat().st_size < 8000


@pytest.mark.parametrize(
    ("change", "message"),
    [({"min_coverage": 0.4}, "--min-coverage"), ({"denoise_strategy": "simple+gsr"}, "against")],
)
def test_outputs_that_were_extracted_differently_are_not_pooled(task, capsys, change, message):
    task("participant", **change)
    assert brainlife_cli.main([]) == 0
    Path("output").rename("other")
    task("group", connectivity=["../out", "other"], _inputs=[])
    assert brainlife_cli.main([]) == 65
    assert message in capsys.readouterr().err
    assert message in messages("error")[0]


def test_one_of_several_extractions_is_chosen_by_its_label(task):
    for low_pass in (None, 0.1):
        task("participant", low_pass=low_pass)
        assert brainlife_cli.main([]) == 0
    Path("output").rename("both")
    config = {"connectivity": "both", "extraction_label": "simpleLp0p1"}
    Path("config.json").write_text(json.dumps(config | {"analysis_level": "participant"}))
    assert brainlife_cli.main([]) == 0
    (record,) = Path("output").rglob("*_quality.json")
    assert json.loads(record.read_text())["Processing"]["low_pass"] == 0.1


@pytest.mark.parametrize(
    ("atlas", "names"), [("HO110 CC200", "HO110 CC200"), ("my lab.nii.gz", "")]
)
def test_a_later_task_takes_the_atlases_of_the_first(task, workspace, atlas, names):
    shutil.copy(next(workspace.glob("out/tpl-*2009*/anat/*.nii.gz")), "my lab.nii.gz")
    task("participant", atlas=atlas)
    assert brainlife_cli.main([]) == 0
    first = sorted(path.name for path in Path("output").rename("first").rglob("*_relmat.tsv"))
    config = {"analysis_level": "participant", "connectivity": "first", "atlas": names}
    Path("config.json").write_text(json.dumps(config))
    assert brainlife_cli.main([]) == 0
    second = sorted(path.name for path in Path("output").rglob("*_relmat.tsv"))
    assert len(first) == len(second) == (4 if names else 2)
    assert [name.split("_")[2] for name in first] == [name.split("_")[2] for name in second]


def test_failed_task_does_not_keep_an_earlier_success(task, capsys):
    task("participant")
    assert brainlife_cli.main([]) == 0
    task("participant", min_coverage=2)
    assert brainlife_cli.main([]) == 64
    assert "--min-coverage" in capsys.readouterr().err
    assert messages("error")
    assert not messages("success")


def test_main_starts_the_image_with_the_inputs_and_the_gpu(task, workspace, recorder, monkeypatch):
    apptainer = recorder("apptainer")
    recorder("nvidia-smi")
    monkeypatch.setenv("BIDS_IDGCN_IMAGE", "my images/app.sif")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    subprocess.run([ROOT / "main"], check=True)
    (call,) = apptainer()
    assert call["argv"][-3:] == ["--nv", "my images/app.sif", "bids-idgcn-brainlife"]
    assert call["argv"][call["argv"].index("--bind") + 1] == str(workspace)
    assert call["env"]["APPTAINERENV_CUDA_VISIBLE_DEVICES"] == "2"


def publish(tag):
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    script = workflow["jobs"]["publish"]["steps"][-1]["run"]
    names = ["env", "GITHUB_REPOSITORY=Lab/App", f"GITHUB_REF_NAME={tag}"]
    return subprocess.run([*names, "bash", "-ec", script], cwd=ROOT, check=False).returncode


@pytest.mark.parametrize("told_by", ["brainlife", "the clone"])
def test_main_starts_the_image_that_a_tag_publishes(tmp_path, recorder, monkeypatch, told_by):
    docker, apptainer = recorder("docker"), recorder("apptainer")
    assert publish(f"v{__version__}") == 0
    monkeypatch.chdir(tmp_path)
    variables = {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin", "SERVICE": "Lab/App"}
    if told_by == "the clone":
        del variables["SERVICE"]
        subprocess.run(["git", "init", "--quiet"], check=True)
        subprocess.run(["git", "remote", "add", "origin", "git@github.com:Lab/App.git"], check=True)
    subprocess.run([shutil.copy(ROOT / "main", tmp_path)], env=variables, check=True)
    image = f"ghcr.io/lab/app:{__version__}"
    assert image in docker()[0]["argv"]
    assert docker()[-1]["argv"] == ["push", "--all-tags", "ghcr.io/lab/app"]
    assert apptainer()[0]["argv"][-2:] == [f"docker://{image}", "bids-idgcn-brainlife"]


def test_a_tag_of_another_version_publishes_nothing(recorder):
    docker = recorder("docker")
    assert publish("v99") == 1
    assert not docker()
