import re

import pytest

from bids_idgcn.cli.arguments import build_parser
from scripts.generate import generated
from tests.platforms import ROOT


@pytest.mark.parametrize("path", generated(), ids=lambda path: path.name)
def test_generated_file_is_up_to_date(path):
    assert path.read_text(encoding="utf-8") == generated()[path], "Run `make generated`."


def test_options_page_has_every_flag_and_exit_code():
    page = generated()[ROOT / "docs/options.md"]
    flags = set(re.findall(r"--\w[\w-]*", build_parser().format_help().replace("-\n", " ")))
    accepted = flags & build_parser()._option_string_actions.keys()
    assert len(accepted) > 40
    assert accepted <= set(re.findall(r"`(--[\w-]+)", page))
    codes = {int(code) for code in re.findall(r"^\| (\d+) \|", page, re.MULTILINE)}
    assert codes == {0, 1, 16, 17, 18, 64, 65, 66, 73, 130}
