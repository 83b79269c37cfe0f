"""How a command ends when the machine, and not the input, stops it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from bids_idgcn.cli.main import main
from tests import series_studies
from tests.studies import Study, snapshot

TOO_MUCH = 2**58


def is_running(group):
    """Whether a process of this group lives; in a container, nobody may reap the dead."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, own = path.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(own) == group and state != "Z":
            return True
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_sigterm_stops_the_workers_too(tmp_path):
    study = Study(tmp_path)
    for number in range(100):
        study.add(f"sub-{number}_task-rest")
    command = [sys.executable, "-m", "bids_idgcn", *study.arguments("--nprocs", "2")]
    with (tmp_path / "messages").open("w") as messages:
        job = subprocess.Popen(command, stderr=messages, start_new_session=True)
    try:
        while job.poll() is None and not any(study.out.glob("sub-*")):
            time.sleep(0.005)
        job.terminate()
        assert job.wait() == 143
        left, deadline = snapshot(study.out), time.monotonic() + 30
        while is_running(job.pid) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running(job.pid)
    finally:
        if is_running(job.pid):
            os.killpg(job.pid, signal.SIGKILL)
    assert snapshot(study.out) == left
    assert "Traceback" not in (tmp_path / "messages").read_text()


def test_sigterm_does_not_wait_for_the_folds_that_are_being_trained(tmp_path):
    study = series_studies.Study.make(tmp_path, 24)
    options = "--preset", "paper", "--epochs", 100_000, "--device", "cpu", "--nprocs", 2
    command = [sys.executable, "-m", "bids_idgcn", *study.arguments(*options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        try:
            assert any("tasks to do" in line for line in job.stderr)
            time.sleep(1)
            job.terminate()
            assert job.wait(60) == 143
        finally:
            job.kill()


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_gives_one_message(tmp_path, monkeypatch, capsys, allocate):
    study = Study(tmp_path)
    study.add()
    where = "one_run.correlation" if allocate is np.empty else "participant.write_overview"
    with monkeypatch.context() as patch:
        patch.setattr(f"bids_idgcn.workflows.{where}", lambda _: allocate(TOO_MUCH))
        assert main(study.arguments()) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("error: Out of memory. Pass --nprocs 1,")
    assert "Out of memory" in next(study.out.glob("logs/*")).read_text()
    assert main(study.arguments("--nprocs", "1")) == 0
