from pathlib import Path

from edge.evaluation.index import read_index
from edge.evaluation.scores import report
from edge.evaluation.trials import Method, run_trial
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns
from tests.support.shared import shared

EXAMPLE = Path(__file__).parents[2] / "examples/air-handler.toml"


def test_the_example_beats_fixed_bins_on_the_days_that_it_was_fitted_to():
    profile, method = load_profile(EXAMPLE), Method(("coil_valve",), Columns())
    scores = report(
        [run_trial(profile, trial, method) for trial in read_index(shared("data/coils/index.csv"))]
    )
    assert scores.sensitivity.value > 14 / 18
    assert scores.specificity.value > 10 / 17
