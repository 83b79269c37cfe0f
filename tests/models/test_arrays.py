import numpy as np
import pandas as pd
import pytest

from bids_idgcn import Cohort, IDGCNClassifier
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Processing
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.extraction.loose import Sheet, region_columns
from tests.cohorts import make_atlas, make_samples, simulate

ATLAS = make_atlas()


def scans(people=4, seed=0):
    return [series for *_, series in simulate(make_samples(people), seed=seed)]


def from_series(series, **about):
    return Cohort.from_series(series, **{"repetition_time": 2.0, "atlas": ATLAS} | about)


def matrices(series):
    return np.array([np.corrcoef(own.T) for own in series])


def test_edges_are_pearson_correlations_however_the_arrays_are_held():
    first, second, third, fourth = series = scans()
    named = pd.DataFrame(third, columns=ATLAS.names).iloc[:, ::-1]
    expected = matrices(series)[:, *ATLAS.edges]
    cohort = from_series([first, second.T, named, pd.DataFrame(fourth)])
    np.testing.assert_allclose(cohort.correlation, expected, atol=1e-6)
    assert np.isfinite(cohort.variability).all()
    cohort = Cohort.from_matrices(matrices(series), atlas=ATLAS)
    np.testing.assert_allclose(cohort.correlation, expected, atol=1e-6)
    assert np.isnan(cohort.variability).all()


def test_square_series_have_volumes_in_rows():
    series = scans(1)[0][:16]
    expected = np.corrcoef(series.T)[ATLAS.edges]
    np.testing.assert_allclose(from_series([series]).correlation[0], expected, atol=1e-6)


def test_a_matrix_row_of_zeros_is_an_uncovered_region_and_the_input_stays():
    given = matrices(scans(1))
    given[0, 3], given[0, :, 3] = 0, 0
    missing = np.isnan(Cohort.from_matrices(given, atlas=ATLAS).correlation[0])
    assert missing.tolist() == [3 in pair for pair in zip(*ATLAS.edges, strict=True)]
    assert given[0, 0, 0] == pytest.approx(1)


def test_samples_are_described_by_position():
    cohort = from_series(
        scans(),
        labels=pd.Series([True, False, None, True], index=[9, 3, 2, 0]),
        sites=[1, 1, 2, 2],
        families=["a", "a", None, np.nan],
        repetition_time=[2, 2, 1, 3],
        columns={"age": [7, 8, 9, 10]},
        global_signal_regression=True,
        low_pass=0.1,
    )
    np.testing.assert_array_equal(cohort.labels, [1, 0, np.nan, 1])
    assert cohort.sites.tolist() == ["1", "1", "2", "2"]
    assert pd.factorize(cohort.families)[0].tolist() == [0, 0, 1, 2]
    assert cohort.samples["usable_seconds"].tolist() == [240, 240, 120, 360]
    assert cohort.samples["age"].tolist() == [7, 8, 9, 10]
    assert cohort.processing == Processing(None, True, None, 0.1)


def test_several_atlases_take_a_list_of_arrays_each():
    other = np.random.default_rng(0).normal(size=(4, 50, 200))
    cohort = from_series([scans(), other], atlas=[ATLAS, "CC200"])
    assert [own.atlas.name for own in cohort.by_atlas()] == ["Toy", "CC200"]
    assert cohort.further[0].correlation[1, 0] == pytest.approx(matrices(other)[1, 0, 1], abs=1e-6)


@pytest.mark.parametrize("static", [False, True])
def test_a_model_of_some_arrays_predicts_others(static):
    def cohort(seed):
        about = {"atlas": ATLAS, "labels": make_samples(48)["label"]}
        series = scans(48, seed)
        return (
            Cohort.from_matrices(matrices(series), **about)
            if static
            else from_series(series, **about)
        )

    train, test = cohort(0), cohort(1)
    assert not {*train.persons, *train.families} & {*test.persons, *test.families}
    assert train.persons.tolist() == cohort(0).persons.tolist()
    assert (IDGCNClassifier().fit(train, train.labels).predict(test) == test.labels).mean() > 0.8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: from_series(scans(), atlas="HO110"), r"series\[0\] has 120 rows and 16 columns"),
        (lambda: from_series(matrices(scans())), "use Cohort.from_matrices"),
        (lambda: from_series(scans(1)[0]), r"shape \(16,\)"),
        (lambda: from_series([]), "an array for each sample"),
        (lambda: from_series(scans(), repetition_time=2000), "in seconds"),
        (lambda: from_series(scans(), labels=[1, 2, 1, 2]), "labels holds 1, 2"),
        (lambda: from_series(scans(), labels=["ASD", "TD"] * 2), "labels holds ASD, TD"),
        (lambda: from_series(scans(), sites=["a"]), "site for each of 4"),
        (lambda: Cohort.from_matrices(scans(), atlas=ATLAS), "square"),
        (lambda: Cohort.from_matrices(matrices(scans())), "16 regions, and HO110 has 110"),
        (lambda: Cohort.from_matrices(9 * matrices(scans()), atlas=ATLAS), "from -1 to 1"),
        (lambda: Cohort.from_matrices(np.triu(matrices(scans())), atlas=ATLAS), "symmetric"),
    ],
)
def test_wrong_arrays_are_refused_with_their_cause(call, cause):
    with pytest.raises(DataError, match=cause):
        call()


@pytest.mark.parametrize(("position", "named"), [(0, "first"), (110, "last"), (82, None)])
def test_of_111_regions_only_abides_extra_one_is_dropped(position, named):
    rng = np.random.default_rng(0)
    structures = [name.partition(" ")[2] for name in packaged_atlas().names]
    shared = rng.normal(size=(100, 55))[:, np.unique(structures, return_inverse=True)[1]]
    series = shared + rng.normal(size=shared.shape)
    wide = np.insert(series, position, series.mean(axis=1), axis=1)
    expected = Cohort.from_matrices([np.corrcoef(series.T)]).correlation
    for read in (
        lambda: Cohort.from_series([wide], repetition_time=2),
        lambda: Cohort.from_matrices([np.corrcoef(wide.T)]),
    ):
        if named:
            with pytest.raises(DataError, match=f"without the {named}"):
                read()
        else:
            np.testing.assert_allclose(read().correlation, expected, atol=1e-6)


def test_abides_extra_region_is_told_from_any_other_in_every_scan(real_data):
    atlas, scans = packaged_atlas(), 0
    for path in (real_data / "abide" / "series").glob("*.npz"):
        for scan in (array.astype(float) for array in np.load(path).values() if array.ndim == 2):
            assert 82 not in region_columns(Sheet(path, scan), atlas)
            regions = np.delete(scan, 82, axis=1)
            for position in (0, 110):
                other = np.insert(regions, position, regions.mean(axis=1), axis=1)
                with pytest.raises(DataError, match="not ABIDE's"):
                    region_columns(Sheet(path, other), atlas)
            scans += 1
    assert scans == 867


def test_two_scans_of_one_person_never_pass_for_one_sample():
    people = {"participant_id": [f"p{number}" for number in range(24)]}
    first, second = (from_series(scans(24, seed), columns=people) for seed in (0, 1))
    model = IDGCNClassifier().fit(first, np.arange(24) % 2)
    assert len(model.predict(first)) == 24
    with pytest.raises(DataError, match="StratifiedGroupKFold"):
        model.predict(second)
    both = from_series(scans(), columns={"participant_id": list("aabb")})
    assert (both.families.tolist(), both.samples["session_id"].nunique()) == (list("aabb"), 4)
    with pytest.raises(DataError, match="scans of a have one session_id"):
        from_series(scans(), columns={"participant_id": list("aabb"), "session_id": [1, 1, 1, 2]})
