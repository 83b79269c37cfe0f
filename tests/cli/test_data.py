import subprocess
import sys

import pytest

from bids_idgcn.cli.data import main


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from bids_idgcn.cli.data import build_parser; build_parser().format_help(); "
        "print(sorted({'numpy', 'pandas', 'rich'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "argv", [[], ["adhd", "x"], ["demo"], ["demo", "x", "--participants", "0"]]
)
def test_wrong_arguments_are_a_usage_error(argv, capsys):
    assert main(argv) == 64
    assert "--help" in capsys.readouterr().err


def test_demo_has_the_size_asked_for(tmp_path):
    assert main(["demo", str(tmp_path), "--participants", "2"]) == 0
    assert sorted(path.name for path in tmp_path.glob("sub-*")) == ["sub-01", "sub-02"]


def test_destination_that_is_a_file_cannot_be_written(tmp_path, capsys):
    (tmp_path / "demo").touch()
    assert main(["demo", str(tmp_path / "demo")]) == 73
    assert "is a file" in capsys.readouterr().err
