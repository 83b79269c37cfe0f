"""Each remedy is cut out of the message that names it, and run."""

import re
import shlex
import shutil

import pandas as pd
import pytest

from bids_idgcn import load_cohort
from bids_idgcn.cli.arguments import parse
from bids_idgcn.cli.main import main
from bids_idgcn.core.errors import DataError
from tests import series_studies
from tests.studies import LABELS, Study, save, series_table
from tests.workflows.conftest import no_report  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def refusal(capsys):
    def message(arguments):
        capsys.readouterr()
        assert main(list(map(str, arguments))) != 0
        return capsys.readouterr().err

    return message


def remedy(message, pattern):
    """The words of the message that match, with ``pattern``'s groups if it has any."""
    found = re.findall(pattern, message)
    assert found, message
    return shlex.split(found[-1])


def other_settings(study):
    study.add()
    study.extract()
    return ["--window", "40"]


def other_input(study):
    study.add()
    study.extract()
    study.add(seed=1)
    return []


def other_atlas(study):
    study.add()
    study.extract()
    save(study.atlas, LABELS[::-1])
    return []


def no_repetition_time(study):
    study.add_series(sidecar={})
    study.add("sub-02_task-rest", sidecar={})
    return []


def no_confounds(study):
    study.add(confounds=False)
    return []


def no_motion(study):
    study.add_series()
    return ["--fd-thresh", "0.5"]


def crossed_band(study):
    study.add_series()
    return ["--high-pass", "0.1", "--low-pass", "0.01"]


def unknown_strategy(study):
    study.add()
    return ["--denoise-strategy", "aroma"]


@pytest.mark.parametrize(
    ("mistake", "pattern", "value"),
    [
        (other_settings, "--overwrite", None),
        (other_settings, "a new (--extraction-label)", "short"),
        (other_input, "--overwrite", None),
        (other_atlas, "--overwrite", None),
        (no_repetition_time, "(--repetition-time) SECONDS", "2"),
        (no_confounds, "use (--denoise-strategy none)", None),
        (no_motion, "Pass (--fd-thresh 0)", None),
        (crossed_band, r"as in (.*)\.", None),
        (unknown_strategy, "--denoise-strategy", "simple"),
    ],
)
def test_an_option_mends_the_extraction(study, refusal, mistake, pattern, value):
    arguments = study.arguments("--nprocs", "1", *mistake(study))
    more = remedy(refusal(arguments), pattern)
    assert main([*arguments, *more, *filter(None, [value])]) == 0


def test_another_study_joins_the_first_as_a_dataset(study, refusal):
    study.add()
    study.extract()
    first, study.root = study.root, study.home / "second"
    study.add(seed=1)
    option, value = remedy(refusal(study.arguments()), "--dataset NAME=PATH")
    value, study.root = value.replace("NAME", "B").replace("PATH", str(study.root)), first
    assert main(study.arguments("--nprocs", "1", option, value)) == 0
    assert [path.name for path in sorted(study.out.glob("sub-*"))] == ["sub-01", "sub-B01"]


def test_a_changed_atlas_is_kept_beside_the_first_under_a_new_name(study, refusal):
    other_atlas(study)
    assert "a new atlas name" in refusal(study.arguments())
    study.atlas = study.atlas.rename(study.home / "atlas-flipped_dseg.nii.gz")
    assert main(study.arguments("--nprocs", "1")) == 0
    assert len(list(study.out.rglob("*pearson*.tsv"))) == 2


def test_a_strategy_brings_images_to_the_regression_of_the_series_beside_them(study):
    study.add()
    sidecar = {"RepetitionTime": 2.0, "NuisanceRegression": True, "GlobalSignalRegression": True}
    study.add_series("sub-02_task-rest", sidecar=sidecar)
    with pytest.raises(DataError, match="--denoise-strategy"):
        load_cohort(study.root, study.out, atlas=study.atlas)
    options = {"atlas": study.atlas, "denoise_strategy": "simple+gsr"}
    assert len(load_cohort(study.root, study.out, **options)) == 2


def test_each_of_several_extractions_can_be_chosen_as_the_message_says(study, refusal):
    study.add()
    halves = save(study.home / "atlas-halves_dseg.nii.gz", 1 + (LABELS > 10).astype("int16"))
    study.extract(atlas=None, min_coverage=0)
    study.extract(atlas=(study.atlas, halves), window=40.0)
    study.extract(denoise_strategy="simple+gsr")
    shutil.move(halves, study.home / "gone")
    message = refusal([study.root, study.out, "group"])
    choices = re.findall(r"--extraction-label (\w+) --atlas ([\w ]+)", message)
    assert choices == [("simple", "HO110"), ("simple", "toy halves"), ("simpleGsr", "toy")]
    for label, atlases in choices:
        plan = study.plan("group", extraction_label=label, atlas=atlases.split())
        assert [(p.label, p.atlas.name) for p in plan.by_atlas()] == [
            (label, name) for name in atlases.split()
        ]
        assert plan.extraction.recipe.window == (40 if "halves" in atlases else 60)
    assert study.plan("group", extraction_label="simple", atlas=None).atlas.name == "HO110"


def test_one_of_two_atlases_is_chosen_by_its_name_alone(study):
    study.add()
    study.extract(atlas=None)
    study.extract()
    for name in ("HO110", "toy"):
        assert study.plan("group", atlas=name).atlas.name == name


def test_runs_whose_bands_do_not_overlap_can_be_left_as_they_are(study):
    for number, band in enumerate(({"LowPass": 0.05}, {"HighPass": 0.1})):
        sidecar = {"RepetitionTime": 2.0, **band}
        study.add_series(f"sub-{number}_task-rest", series_table(400, number), sidecar=sidecar)
    with pytest.raises(DataError) as error:
        load_cohort(study.root, study.out, atlas=study.atlas)
    more = remedy(str(error.value), r"pass (--high-pass.*?) to")
    settings = parse(study.arguments(*more)).extraction
    assert len(load_cohort(study.root, study.out, **settings.given())) == 2


def one_site(study):
    study.edit(lambda people: people.assign(site="A"))
    return ["--cv", "leave-site-out"]


def unusual_site_column(study):
    study.edit(lambda people: people.rename(columns={"site": "town"}))
    return ["--cv", "leave-site-out"]


def folds_for_some(study):
    people = series_studies.read(study.root / "participants.tsv")[["participant_id"]][:20]
    people.assign(fold=people.index // 10).to_csv("folds.csv", index=False)
    return ["--folds-file", "folds.csv"]


def another_window(study):
    return ["--model", study.analyse("--cv", "none") / "model", "--window", "40"]


def coded_labels(study):
    study.edit(lambda people: people.assign(diagnosis=1 + (people["diagnosis"] == "control")))
    return ["--cv", "none"]


def no_table(study):
    shutil.move(study.root / "participants.tsv", "people.tsv")
    return ["--cv", "none"]


@pytest.mark.parametrize(
    ("mistake", "pattern", "value"),
    [
        (one_site, "use (--cv kfold)", None),
        (unusual_site_column, "with (--site-column)", "town"),
        (folds_for_some, "with (--participant-label)", " ".join(f"{n:05}" for n in range(20))),
        (another_window, r"Pass (--window \d+)", None),
        (coded_labels, "Pass (--positive-label)", "1"),
        (no_table, "--participants-tsv", "people.tsv"),
        (lambda _: ["--folds", "20"], "Lower (--folds)", "2"),
    ],
)
def test_an_option_mends_the_analysis(tmp_path, monkeypatch, refusal, mistake, pattern, value):
    monkeypatch.chdir(tmp_path)
    study = series_studies.Study.make(tmp_path, people=24)
    arguments = study.arguments("--nprocs", 1, *mistake(study))
    more = remedy(refusal(arguments), pattern)
    assert main([*arguments, *more, *(value or "").split()]) == 0


def test_a_region_may_be_named_node(tmp_path):
    study = series_studies.Study.make(tmp_path, people=24)
    regions = tmp_path / "atlas-Grid_dseg.tsv"
    name = series_studies.read(regions)["name"][0]
    for path in (regions, *study.root.rglob("*_timeseries.tsv")):
        path.write_text(re.sub(rf"\b{name}\b", "Node", path.read_text(), count=1))
    study.analyse("--cv", "none")
    for path in (next(study.out.rglob(f"*{kind}*relmat.tsv")) for kind in ("pearson", "import")):
        matrix = pd.read_csv(path, sep="\t", index_col=0)
        assert matrix.index[0] == matrix.columns[0] == "Node"
