import csv
import os
import subprocess
from pathlib import Path

import pytest

from bids_idgcn.cli.arguments import parse
from tests.platforms import ROOT

SCRIPT = str(ROOT / "scripts/submit_slurm.sh")
AWKWARD = 'it\'s "$(touch ran)" `touch ran`; *\n#SBATCH --x'


@pytest.fixture
def sbatch(recorder, tmp_path, monkeypatch):
    (tmp_path / "work/study").mkdir(parents=True)
    (tmp_path / "work/app.sif").touch()
    monkeypatch.chdir(tmp_path / "work")
    calls = recorder("sbatch")

    def jobs():
        """The sbatch options and the job script's command line of each submission."""
        argvs = [call["argv"] for call in calls()]
        return [(argv[: argv.index(SCRIPT)], argv[argv.index(SCRIPT) :]) for argv in argvs]

    return jobs


def submit(*argv, check=True):
    return subprocess.run([SCRIPT, *argv], capture_output=True, text=True, check=check)


def run_jobs(jobs, **variables):
    for _, command in jobs:
        subprocess.run(
            command, env=os.environ | {"SLURM_ARRAY_TASK_ID": "2", **variables}, check=True
        )


def test_each_step_waits_for_the_last_whatever_its_outcome(sbatch, recorder):
    recorder("bids-idgcn")
    submit("--shards", "8", "--group-shards=3", "study", "out")
    chain = [
        [option for option in options if option.startswith(("--array", "--dependency"))]
        for options, _ in sbatch()
    ]
    assert chain == [
        ["--array=1-8"],
        ["--array=1-3", "--dependency=afterany:1"],
        ["--dependency=afterany:2"],
    ]


def test_jobs_run_their_shard_with_the_users_text_unchanged(sbatch, recorder):
    app = recorder("bids-idgcn")
    submit(
        "--shards=8",
        "--group-shards=3",
        "--cpus=6",
        "study",
        "50% out",
        "--positive-label",
        AWKWARD,
    )
    run_jobs(sbatch())
    calls = [parse(call["argv"]) for call in app()[1:]]
    assert [(call.level, call.running.shard) for call in calls] == [
        ("participant", (2, 8)),
        ("group", (2, 3)),
        ("group", None),
    ]
    for call in calls:
        assert call.phenotypes.positive_label == (AWKWARD,)
        assert (call.output_dir, call.running.nprocs) == (Path("50% out"), 6)
    assert not Path("ran").exists()
    assert "--output=50%% out/logs/slurm-group-%A_%a.out" in sbatch()[1][0]
    assert Path("50% out/logs").is_dir()


def test_applying_a_model_needs_no_group_shards(sbatch, recorder):
    app = recorder("bids-idgcn")
    submit("study", "out", "--model", "trained")
    run_jobs(sbatch())
    calls = [parse(call["argv"]) for call in app()[1:]]
    assert [(call.level, call.running.shard) for call in calls] == [
        ("participant", (2, 4)),
        ("group", None),
    ]
    assert "--dependency=afterany:1" in sbatch()[1][0]


@pytest.mark.parametrize(("option", "steps"), [("--model", 2), ("--start-from", 3)])
def test_packaged_names_pass_and_paths_are_mounted(sbatch, recorder, tmp_path, option, steps):
    apptainer = recorder("apptainer")
    (atlas := tmp_path / "mine.nii.gz").touch()
    options = ["--atlas", "CC200", str(atlas), option, "abide-asd", "--where", "age<18"]
    submit("--image=app.sif", "study", "out", *options)
    run_jobs(sbatch())
    assert len(sbatch()) == steps
    for argv in (call["argv"] for call in apptainer()[1:]):
        settings = parse(argv[argv.index("bids-idgcn") + 1 :])
        assert settings.extraction.atlas == ("CC200", str(atlas))
        assert (settings.model.model or settings.model.start_from) == "abide-asd"
        mounts = csv.reader(word for word in argv if word.startswith("type=bind"))
        folders = {Path(source.removeprefix("source=")).name for _, source, _ in mounts}
        assert folders == {"work", "study", "out", tmp_path.name}


def test_only_group_jobs_get_the_gpu(sbatch, recorder):
    apptainer = recorder("apptainer")
    submit(
        *("--image=app.sif", "--gpus=a100:1", "--sbatch=--account=lab"),
        *("--group-sbatch", "--partition=gpu", "study", "out"),
    )
    run_jobs(sbatch(), CUDA_VISIBLE_DEVICES="3")
    for wanted, (options, _), call in zip(
        [False, True, True], sbatch(), apptainer()[1:], strict=True
    ):
        assert "--account=lab" in options
        assert ("--gres=gpu:a100:1" in options) == ("--partition=gpu" in options) == wanted
        assert ("--nv" in call["argv"]) == wanted
        assert call["env"]["APPTAINERENV_CUDA_VISIBLE_DEVICES"] == "3"


def test_every_named_path_is_mounted_in_the_image(sbatch, recorder, tmp_path):
    recorder("apptainer")
    tables, second = tmp_path / "tables", tmp_path / 'site, "b": 2'
    tables.mkdir()
    second.mkdir()
    (tables / "people.tsv").touch()
    submit(
        *("--image=app.sif", "study", "out", f"--dataset=b={second}"),
        *("--participants-tsv", "../tables/people.tsv"),
    )
    _, command = sbatch()[0]
    mounts = csv.reader(word for word in command if word.startswith("type=bind"))
    work = Path.cwd()
    assert list(mounts) == [
        ["type=bind", f"source={path}", f"destination={path}"]
        for path in (work, work / "study", work / "out", second, tables)
    ]


@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        ("study", 64, "OUTPUT_DIR"),
        ("--shards 0 study out", 64, "whole number"),
        ("--shards", 64, "needs a value"),
        ("--preset paper study out", 64, "after OUTPUT_DIR"),
        ("--nv study out", 64, "needs --image"),
        ("study out group", 64, "Both levels run"),
        ("study out --shard 1/2", 64, "Leave out --shard"),
        ("study out --preset best", 64, "invalid choice"),
        ("absent out", 66, "not a folder"),
        ("--image absent.sif study out", 66, "does not exist"),
    ],
)
def test_a_mistake_submits_nothing(sbatch, argv, code, message):
    result = submit(*argv.split(), check=False)
    assert result.returncode == code
    assert message in result.stderr
    assert not sbatch()
    assert not Path("out").exists()
