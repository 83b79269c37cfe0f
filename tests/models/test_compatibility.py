import pytest

from bids_idgcn.core.records import Processing
from bids_idgcn.models.guards.compatibility import processing_caveats


def caveats(trained, given):
    return processing_caveats([trained], given, [trained])


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        ({"low_pass": 1 / 12}, {}, "low-pass 0.0833333 Hz, and these have none"),
        ({}, {"high_pass": 0.02}, "high-pass none, and these have 0.02 Hz"),
        (
            {"strategy": "simple"},
            {"strategy": "acompcor50"},
            "strategy simple, and these have acompcor50",
        ),
    ],
)
def test_a_difference_from_the_models_series_is_named_with_its_unit(trained, given, expected):
    found = caveats(Processing(True, False, **trained), Processing(True, False, **given))
    assert found == [f"The model's series had {expected}."]


def test_what_is_not_a_difference_raises_no_caveat():
    ours = Processing(True, False, high_pass=0.001, strategy="simple", fd_thresh=0.5)
    assert caveats(Processing(True, False), ours) == []
