import pytest

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Classes
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import Diagnosis, usual_name
from bids_idgcn.phenotypes.labels import model_labels, study_labels

AUTISM = Classes("control", "ASD")


def parse(cells):
    """Cells separated by commas; ``1=Autism`` is a code with its description."""
    return [Diagnosis.parse(*cell.split("=")) for cell in cells.split(",")]


def options(positive="", negative=""):
    return PhenotypeSettings(
        positive_label=tuple(positive.split()), negative_label=tuple(negative.split())
    )


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("ASD", ["asd", "Autism", "AUTISTIC", "Autism Spectrum Disorder (ASD)", "ASD patient"]),
        ("control", ["Control", "HC", "TD", "typically-developing", "Healthy controls", "non-ASD"]),
        (None, ["ASD sibling", "ASD?", "ASD-", "ASD+ADHD", "ADHD", "patient", "not healthy", "no"]),
    ],
)
def test_usual_words(name, texts):
    assert [usual_name(text) for text in texts] == [name] * len(texts)


@pytest.mark.parametrize(
    ("cells", "given", "labels", "classes"),
    [
        ("autism,TD,ASD,Control", {}, [1, 0, 1, 0], AUTISM),
        ("autism,TD", {"positive": "ASD", "negative": "td"}, [1, 0], AUTISM),
        ("1=Autism,2=Typical control", {}, [1, 0], AUTISM),
        ("1=Autism,2=Typical control", {"positive": "1"}, [1, 0], AUTISM),
        ("2,1,1.0,01", {"positive": "1"}, [0, 1, 1, 1], ("2", "1")),
        ("-1,1", {"negative": "-1"}, [0, 1], ("-1", "1")),
        ("adhd,HC,ADHD", {}, [1, 0, 1], ("control", "ADHD")),
        ("1=ADHD,0=Healthy", {}, [1, 0], ("control", "ADHD")),
        ("MDD,bipolar", {"positive": "mdd"}, [1, 0], ("bipolar", "MDD")),
        (
            "autism,Asperger's,PDD-NOS,TD",
            {"positive": "autism aspergers pdd-nos"},
            [1, 1, 1, 0],
            AUTISM,
        ),
        (
            "ADHD-I,ADHD-C,TD",
            {"positive": "ADHD-I ADHD-C"},
            [1, 1, 0],
            ("control", "ADHD-C + ADHD-I"),
        ),
        ("ASD,ADHD,TD", {"negative": "TD ADHD"}, [1, 0, 0], ("ADHD + control", "ASD")),
        ("ASD,TD", {"positive": "TD"}, [0, 1], ("ASD", "control")),
        ("TD,no-TD", {"positive": "TD"}, [1, 0], ("no-TD", "TD")),
        ("TD,no-TD", {"positive": "no-TD"}, [0, 1], ("control", "no-TD")),
        ("ASD,no diagnosis", {}, [1, 0], ("no diagnosis", "ASD")),
        ("nonverbal,TD", {}, [1, 0], ("control", "nonverbal")),
        ("Rett’s,TD", {"positive": "Rett's"}, [1, 0], ("control", "Rett’s")),
    ],
)
def test_study_is_labelled_by_its_own_classes(cells, given, labels, classes):
    found = parse(cells)
    mapping, named = study_labels(found, options(**given), "table", required=True)
    assert [mapping[value] for value in found] == labels
    assert named == classes


@pytest.mark.parametrize(
    ("cells", "given", "cause"),
    [
        ("1,2", {}, "Pass --positive-label"),
        ("0,1", {}, "Pass --positive-label"),
        ("ASD,0", {}, 'which class has "0"'),
        ("yes,no", {}, 'which class has "no", "yes"'),
        ("ASD,TD,ADHD", {}, 'which class has "ADHD"'),
        ("ASD,TD,ADHD", {"positive": "ASD"}, 'which class has "ADHD"'),
        ("1,2,3", {}, "after --positive-label and --negative-label"),
        ("1.5,2.25,3", {}, "it is a measure.*--label-column"),
        (",".join(map(str, range(12))), {}, "it is a measure.*--label-column"),
        ("autism,Asperger", {}, 'which class has "Asperger"'),
        ("1,2,3", {"positive": "1"}, 'which class has "2", "3"'),
        ("ASD,TD", {"positive": "ADS"}, "nobody has --positive-label ADS"),
        ("ASD,TD", {"positive": "ASD", "negative": "autism"}, 'both take "ASD"'),
        ("ASD,autism", {}, "one class only"),
    ],
)
def test_labels_are_never_guessed(cells, given, cause):
    with pytest.raises(DataError, match=cause):
        study_labels(parse(cells), options(**given), "table", required=True)


@pytest.mark.parametrize(
    ("cells", "given", "classes", "labels"),
    [
        ("autism,HC", {}, AUTISM, [1, 0]),
        ("HC", {}, AUTISM, [0]),
        ("ASD", {}, AUTISM, [1]),
        ("1=Autism,2=Control", {}, AUTISM, [1, 0]),
        ("1,2", {"positive": "1"}, AUTISM, [1, 0]),
        ("2", {"positive": "1"}, AUTISM, [0]),
        ("patient,control", {"positive": "patient"}, AUTISM, [1, 0]),
        ("autism,Asperger,TD", {"positive": "autism Asperger"}, AUTISM, [1, 1, 0]),
        ("ASD,ADHD,TD", {}, AUTISM, [1, None, 0]),
        ("ASD,ADHD,TD", {"positive": "ASD ADHD"}, AUTISM, [1, None, 0]),
        ("ADHD,TD", {}, AUTISM, [None, None]),
        ("ADHD,TD", {"positive": "ADHD"}, AUTISM, [None, None]),
        ("1=ADHD,2=Control", {"positive": "1"}, AUTISM, [None, None]),
        ("patient,control", {}, AUTISM, [None, None]),
        ("ASD,TD", {"positive": "TD"}, AUTISM, [None, None]),
        ("ASD,TD", {}, Classes("control", "ADHD"), [None, None]),
        ("adhd-c,TD", {}, Classes("control", "ADHD-C + ADHD-I"), [1, 0]),
        ("ASD,TD", {"positive": "ASD"}, Classes("2", "1"), [1, 0]),
    ],
)
def test_model_is_scored_against_its_own_classes_only(caplog, cells, given, classes, labels):
    found = parse(cells)
    mapping = model_labels(found, options(**given), "table", classes)
    assert [mapping.get(value) for value in found] == labels
    assert ("scored" in caplog.text) == (None in labels)


@pytest.mark.parametrize("classes", [AUTISM, Classes("2", "1")])
def test_undocumented_codes_are_not_taken_for_a_models_classes(classes):
    with pytest.raises(DataError, match="Pass --positive-label"):
        model_labels(parse("1,2"), options(), "table", classes)


@pytest.mark.parametrize(
    "other",
    [
        *("no-TD", "noTD", "NON_TD", "not TD", "without TD", "TD-", "TD+", "TD-free", "TD2"),
        "nTD",
        *("non-control", "not healthy", "no ADHD", "ADHD negative", "nonASD", "ASD-", "none"),
        *("no", "unaffected", "healthy sibling", "1=Not typically developing"),
    ],
)
def test_a_negation_is_not_taken_for_the_cases(other):
    with pytest.raises(DataError, match="--positive-label"):
        study_labels(parse(f"TD,{other}"), options(), "table", required=True)
