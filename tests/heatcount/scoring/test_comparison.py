import numpy as np
import pytest
from scipy import stats

from heatcount.errors import HeatcountError
from heatcount.scoring.comparison import compare_errors, compare_scores
from heatcount.scoring.metrics import ImageScore
from tests.support import ROOT

POOR_MODEL = ROOT / "tests/released/529049b/model.onnx"


def scores(errors):
    return [ImageScore(10 + error, 10, (error, error, error, 20 - error)) for error in errors]


def test_the_interval_is_close_to_the_paired_t_interval_on_normal_differences():
    generator = np.random.default_rng(1)
    a = generator.uniform(5, 50, 40)
    b = a + generator.normal(-1, 1, 40)
    expected = stats.ttest_rel(b, a).confidence_interval(0.95)
    comparison = compare_scores(scores(a), scores(b))
    assert comparison.difference == pytest.approx(np.mean(b - a))
    assert comparison.interval == pytest.approx(tuple(expected), abs=0.03)
    assert comparison.verdict == "better"
    assert compare_scores(scores(b), scores(a)).verdict == "worse"
    assert compare_scores(scores(a), scores(b), level=3).verdict == "worse"


def test_equal_models_on_ten_images_seldom_get_a_verdict():
    generator = np.random.default_rng(2)
    verdicts = [compare_errors(*np.abs(generator.normal(size=(2, 10)))).verdict for _ in range(100)]
    assert verdicts.count("unclear") >= 90


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([4.7] * 5, [2.1] * 5, "Better: 2.1 people off, was 4.7."),
        ([4.7] * 4, [2.1] * 4, "Too few frames to tell: 2.1 people off, was 4.7."),
        ([4.7], [2.1], "Too few frames to tell"),
        ([1.0] * 9, [1.00001] * 9, "Too close to tell from 9 frames: 1.00 people off, was 1.00."),
    ],
)
def test_the_verdict_in_words(a, b, message):
    assert compare_scores(scores(a), scores(b)).message.startswith(message)


def test_copies_of_a_frame_are_no_more_evidence_than_the_frame():
    a = [3, 3, 3, 3, 3, 3]
    b = [1, 4, 1, 4, 2, 3]
    assert compare_errors(a * 10, b * 10).verdict == "better"
    grouped = compare_errors(a * 10, b * 10, scenes=list("abcdef") * 10)
    assert grouped.interval == pytest.approx(compare_errors(a, b).interval)
    assert grouped.verdict == "unclear"


def test_one_lucky_seed_is_not_a_better_method():
    a = np.full((3, 30), 5.0)
    b = np.repeat([[2.0], [5.5], [5.5]], 30, axis=1)
    assert compare_errors(a.mean(axis=0), b.mean(axis=0)).verdict == "better"
    assert compare_errors(a, b).verdict == "unclear"


@pytest.mark.parametrize(("a", "b"), [([], []), ([1, 2], [1]), ([1, 2], [1, np.nan])])
def test_scores_that_do_not_pair_are_refused(a, b):
    with pytest.raises(HeatcountError):
        compare_errors(a, b)


def test_the_command_gives_what_evaluate_gives_for_each_model(cli, synthetic):
    data = [synthetic, "--split", "train"]
    found = cli.json("compare", *data, "--model", POOR_MODEL)
    bundled = cli.json("evaluate", *data)
    poor = cli.json("evaluate", *data, "--model", POOR_MODEL)
    assert found["models"] == [bundled, poor]
    assert found["difference"] == pytest.approx(poor["game"][0] - bundled["game"][0])
    assert found["interval"][0] < found["difference"] < found["interval"][1]
    assert "Too close to tell" in cli.ok("compare", *data, "--model", POOR_MODEL, "--model", POOR_MODEL).out
    assert "Give it twice" in cli.error("compare", *data, *["--model", POOR_MODEL] * 3)
