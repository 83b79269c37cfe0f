import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from bids_idgcn import Cohort, load_cohort
from bids_idgcn.cli.data import main
from bids_idgcn.datasets.abide_release import PHENOTYPES
from bids_idgcn.extraction.atlas import packaged_atlas

NAMES = [f"Area {letter}, part ²" for letter in "abcdefghijkl"]
LABELS = [3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610]
SERIES = np.random.default_rng(0).normal(0, 10, (90, len(NAMES))).round(4)


def table(**options):
    return lambda path, frame: frame.to_csv(path, **options)


def plain(**options):
    return lambda path, frame: np.savetxt(path, frame, **options)


def afni(path, frame):
    header = "File\tSub-brick\n\t" + "\t".join(f"Mean_{label}" for label in LABELS[::-1])
    np.savetxt(path, SERIES[:, ::-1], header=header, delimiter="\t", comments="#")


def roistats(path, frame):
    """As in ADHD-200's Athena release."""
    rows = pd.MultiIndex.from_product(
        [["rest.nii.gz"], [f"{volume}[?]" for volume in frame.index]], names=["File", "Sub-brick"]
    )
    pd.DataFrame(SERIES, rows, [f"Mean_{label}  " for label in LABELS]).to_csv(path, sep="\t")


# Each writer takes a frame with either volumes or regions in its rows.
WRITERS = {
    "pandas.csv": table(),
    "bare.csv": table(index=False, header=False),
    "german.csv": table(sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "r.txt": table(sep=" ", index_label=False, quoting=2),
    "named.tsv": table(sep="\t"),
    "numpy.txt": plain(header="Saved by NumPy\nin two lines"),
    "dparsf.txt": plain(fmt="%24.16e", delimiter="\t", newline="\t\r\n"),
    "plain.1D": plain(),
    "array.npy": lambda path, frame: np.save(path, frame),
    "dparsf.mat": lambda path, frame: savemat(path, {"ROISignals": frame.values, "r": np.eye(3)}),
    "other.mat": lambda path, frame: savemat(path, {"ts": frame.values, "TR": 2.0}),
}


class Loose:
    def __init__(self, root):
        self.source, self.out, self.atlas = root / "loose", root / "study", root / "lab.csv"
        self.source.mkdir()
        pd.DataFrame({"index": LABELS, "name": NAMES}).to_csv(self.atlas, index=False)

    def save(self, *names, values=SERIES):
        for name in names:
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(self.source / name, values)

    def run(self, pattern, *options, atlas=None):
        command = ["series", self.out, "--from", self.source, "--pattern", pattern, *options]
        return main(
            [*map(str, command), "--atlas", str(atlas or self.atlas), "--repetition-time=2"]
        )

    def series(self):
        (path,) = self.out.glob("sub-*/func/*.tsv")
        return pd.read_csv(path, sep="\t")

    def people(self):
        return (self.out / "participants.tsv").read_text().splitlines()


@pytest.fixture
def loose(tmp_path):
    return Loose(tmp_path)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_is_read_either_way_round(loose, name, transposed):
    frame = pd.DataFrame(SERIES, columns=NAMES)
    WRITERS[name](loose.source / f"01_{name}", frame.T if transposed else frame)
    assert loose.run("{participant}_*") == 0
    np.testing.assert_allclose(loose.series(), SERIES, atol=1e-12)


@pytest.mark.parametrize(
    "write",
    [
        afni,
        roistats,
        lambda path, frame: frame.iloc[:, ::-1].to_csv(path, index=False),
        lambda path, frame: frame.set_axis(LABELS, axis=1).iloc[:, ::-1].to_csv(path),
        lambda path, frame: pd.DataFrame(SERIES).add_prefix("V").to_csv(path, index=False),
        lambda path, frame: pd.DataFrame(SERIES, np.arange(90) * 0.72).to_csv(path),
    ],
)
def test_headings_are_names_labels_or_counts(loose, write):
    write(loose.source / "01.txt", pd.DataFrame(SERIES, columns=NAMES))
    assert loose.run("{participant}.txt") == 0
    np.testing.assert_allclose(loose.series(), SERIES, atol=1e-12)


def test_a_closing_tab_is_not_abides_extra_column(loose):
    values = np.random.default_rng(0).normal(size=(20, 110)).round(3)
    WRITERS["dparsf.txt"](loose.source / "01.txt", values)
    assert loose.run("{participant}.txt", atlas="HO110") == 0
    np.testing.assert_allclose(loose.series(), values)


@pytest.mark.parametrize("transposed", [False, True])
def test_empty_cells_keep_their_place_and_zeros_are_an_uncovered_region(loose, transposed):
    values = SERIES.copy()
    values[:, 0], values[:, -1], values[7] = 0, np.nan, np.nan
    WRITERS["bare.csv"](loose.source / "01.csv", pd.DataFrame(values.T if transposed else values))
    assert loose.run("{participant}.csv") == 0
    values[:, 0] = np.nan
    np.testing.assert_array_equal(loose.series(), values)


@pytest.mark.parametrize(("way", "expected"), [("columns", SERIES[:12]), ("rows", SERIES[:12].T)])
def test_a_square_file_is_asked_about(loose, capsys, way, expected):
    loose.save("01.txt", values=SERIES[:12])
    assert loose.run("{participant}.txt") == 64
    assert f"--regions-in {way}" in capsys.readouterr().err
    assert loose.run("{participant}.txt", "--regions-in", way) == 0
    np.testing.assert_allclose(loose.series(), expected)


def test_several_matrices_are_asked_about(loose, capsys):
    savemat(loose.source / "01.mat", {"raw": 2 * SERIES, "clean": SERIES})
    assert loose.run("{participant}.mat") == 65
    assert "raw, clean. Name the series with --variable" in capsys.readouterr().err
    assert loose.run("{participant}.mat", "--variable", "clean") == 0
    np.testing.assert_allclose(loose.series(), SERIES)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("txt", lambda path: np.savetxt(path, SERIES[:, 1:]), "90 rows and 11 columns"),
        ("txt", lambda path: np.savetxt(path, np.corrcoef(SERIES.T)), "connectivity matrix"),
        ("txt", lambda path: path.write_text("1 2.5\n3 .4\n5 x\n6 .1"), "line 3 holds 'x'"),
        ("txt", lambda path: path.write_text("1 2\n3 4\n5"), "line 3 has 1 cells"),
        ("csv", lambda path: path.write_text("1.5,2\n#DIV/0!,.4\n5,.3"), "line 2 holds '#DIV/0!'"),
        ("txt", lambda path: path.touch(), "holds no series"),
        ("csv", pd.DataFrame(SERIES, columns=list("ABCDEFGHIJKL")).to_csv, "it has 'A'"),
        ("npy", lambda path: np.save(path, np.ones((3, 4, 5))), "shape (3, 4, 5)"),
        ("npy", lambda path: np.save(path, [{}]), "plain array"),
        ("mat", lambda path: path.write_text("MATLAB 7.3 MAT-file"), "'-v7'"),
    ],
)
def test_other_files_are_refused_with_their_cause(loose, capsys, name, write, cause):
    write(loose.source / f"01.{name}")
    assert loose.run("{participant}.*") == 65
    assert cause in capsys.readouterr().err
    assert not loose.out.exists()


def test_pattern_gives_sites_sessions_and_runs(loose, validator_errors):
    loose.save("UCLA_1/A_7/A_7-pre-1.txt", "UCLA_1/A_7/A_7-pre-2.txt", "NYU/sub-b/sub-b-post-1.txt")
    loose.save("NYU/sub-b/._sub-b-post-1.txt", "NYU/sub-b/other-post-1.txt")
    options = "--global-signal-regression", "yes", "--high-pass", "0.01"
    assert loose.run("{site}/{participant}/{participant}-{session}-{run}.txt", *options) == 0
    files = sorted(loose.out.glob("sub-*/ses-*/func/*.json"))
    assert [path.name.partition("_atlas-lab_")[0] for path in files] == [
        "sub-A7_ses-pre_task-rest_run-1",
        "sub-A7_ses-pre_task-rest_run-2",
        "sub-b_ses-post_task-rest_run-1",
    ]
    sidecar = json.loads(files[0].read_text())
    assert (sidecar["GlobalSignalRegression"], sidecar["HighPass"]) == (True, 0.01)
    assert not {"NuisanceRegression", "LowPass"} & set(sidecar)
    assert loose.people() == ["participant_id\tsite", "sub-A7\tUCLA_1", "sub-b\tNYU"]
    assert validator_errors(loose.out) == []


@pytest.mark.parametrize(
    ("names", "pattern", "cause", "mended"),
    [
        (["1_a.txt", "1_b.txt"], "{participant}_*.txt", "Put {run}", "{participant}_{run}.txt"),
        (["x/1.txt"], "{participant}.txt", "holds x/1.txt", "x/{participant}.txt"),
        (["1.txt"], "{subject}.txt", "with {participant}", "{participant}.txt"),
        (["1.txt"], "{participant}*", "text between", "{participant}.*"),
        (["1_1.txt", "11.txt"], "{participant}.txt", "would both be sub-11", "{participant}_1.txt"),
        (["x/1.txt", "y/1.txt"], "{site}/{participant}.txt", "each site", "x/{participant}.txt"),
    ],
)
def test_a_pattern_that_loses_or_merges_people_is_refused(
    loose, capsys, names, pattern, cause, mended
):
    loose.save(*names)
    assert loose.run(pattern) != 0
    assert cause in capsys.readouterr().err
    assert loose.run(mended) == 0


def test_table_is_matched_to_the_files_and_keeps_its_levels(loose, tmp_path, capsys, caplog):
    loose.save("0010001.txt", "0010002.txt", "0010003.txt")
    given = tmp_path / "adhd.csv"
    given.write_text("ScanDir ID;DX\n10002;1\n10001;0\n10009;1\n")
    given.with_suffix(".json").write_text('{"dx": {"Levels": {"0": "control", "1": "ADHD"}}}')
    options = "{participant}.txt", "--participants-tsv", given
    assert loose.run(*options) == loose.run(*options, "--id-column", "DX") == 65
    assert "--id-column" in capsys.readouterr().err
    assert loose.run(*options, "--id-column", "ScanDir ID") == 0
    assert loose.people() == [
        "participant_id\tScanDir ID\tDX",
        "sub-0010001\t10001\t0",
        "sub-0010002\t10002\t1",
        "sub-0010003\tn/a\tn/a",
    ]
    assert "1 ids have no file: 10009" in caplog.text
    assert json.loads((loose.out / "participants.json").read_text())["DX"]["Levels"]["1"] == "ADHD"


def test_a_second_atlas_joins_the_dataset_and_leaves_its_table(loose):
    loose.save("1_lab.txt")
    loose.save("1_cc.txt", values=np.random.default_rng(0).normal(size=(20, 200)))
    assert loose.run("{participant}_lab.txt") == 0
    (loose.out / "participants.tsv").write_text("participant_id\tdiagnosis\nsub-1\tASD\n")
    assert loose.run("{participant}_cc.txt", atlas="CC200") == 0
    assert len(list(loose.out.glob("sub-1/func/*.tsv"))) == 2
    assert loose.people()[1] == "sub-1\tASD"


def test_a_run_is_not_imported_twice_under_two_names(loose):
    loose.save("1_a.txt")
    assert loose.run("{participant}_a.txt") == 0
    assert loose.run("{participant}_{run}.txt") == 73


def test_imported_study_needs_no_atlas_option_and_equals_its_arrays(loose, tmp_path):
    values = SERIES.copy()
    values[5], values[:, 2], values[40] = 0, 7, 200 * values[40]
    loose.save("1.txt", values=values)
    assert loose.run("{participant}.txt") == 0
    cohort = load_cohort(loose.out, tmp_path / "out", min_time=0)
    arrays = Cohort.from_series([values], repetition_time=2, atlas=loose.atlas)
    assert not cohort.atlas.has_coordinates
    assert np.isnan(arrays.correlation).sum() == 11
    np.testing.assert_allclose(cohort.correlation, arrays.correlation, atol=1e-6)
    np.testing.assert_allclose(cohort.variability, arrays.variability, atol=1e-6)
    assert cohort.samples["usable_seconds"].equals(arrays.samples["usable_seconds"])


def test_maps_of_a_probabilistic_atlas_come_in_as_series_with_its_table(loose, tmp_path):
    rows = [f"{n},{2 * n},-3,Map {n},{'DMN' if n < 4 else 'Aud'}" for n in range(12)]
    (atlas := tmp_path / "msdl_rois_labels.csv").write_text(
        "\n".join(["x,y,z,name,net name", *rows])
    )
    loose.save("1.txt")
    assert loose.run("{participant}.txt", atlas=atlas) == 0
    regions = load_cohort(loose.out, tmp_path / "out", min_time=0).atlas
    assert (regions.centroids[3].tolist(), regions.networks[3:5]) == ([3, 6, -3], ("DMN", "Aud"))


def test_sites_that_share_ids_are_imported_apart_and_pooled(loose, tmp_path):
    loose.save("x/1.txt")
    loose.save("y/1.txt", values=np.random.default_rng(1).normal(size=SERIES.shape))
    for site in "xy":
        loose.out = tmp_path / site
        assert loose.run(f"{site}/{{participant}}.txt") == 0
    cohort = load_cohort(tmp_path / "x", tmp_path / "out", dataset=[f"y={loose.out}"], min_time=0)
    assert len(set(cohort.families)) == 2


def test_abide_gives_the_same_correlations_by_every_way_in(real_data, loose, tmp_path):
    pcp = shutil.copytree(real_data / "abide" / "original", tmp_path / "pcp")
    pcp.chmod(0o755)
    shutil.copyfile(real_data / "abide" / PHENOTYPES, pcp / PHENOTYPES)
    assert main(["abide", str(tmp_path / "a"), "--from", str(pcp), "--strategy=filt_global"]) == 0
    expected = load_cohort(tmp_path / "a", tmp_path / "a-out")
    scans = [np.loadtxt(next(pcp.glob(f"*{person[4:]}*"))) for person in expected.persons]
    arrays = Cohort.from_series(scans, repetition_time=expected.samples["repetition_time"])
    np.testing.assert_allclose(arrays.correlation, expected.correlation, atol=1e-6)
    np.testing.assert_allclose(arrays.variability, expected.variability, atol=1e-6)

    frame = pd.DataFrame(np.delete(scans[0], 82, axis=1), columns=packaged_atlas().names)
    for number, (name, write) in enumerate(WRITERS.items()):
        write(loose.source / f"{number}a_{name}", frame)
        write(loose.source / f"{number}b_{name}", frame.T)
    np.save(loose.source / "whole_111.npy", scans[0].T)
    assert loose.run("{participant}_*", atlas="HO110") == 0
    written = {path.read_bytes(): path for path in loose.out.glob("sub-*/func/*.tsv")}
    series = [pd.read_csv(path, sep="\t") for path in written.values()]
    for found in Cohort.from_series(series, repetition_time=2).correlation:
        np.testing.assert_allclose(found, expected.correlation[0], atol=1e-6)
