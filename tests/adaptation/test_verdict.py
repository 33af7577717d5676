from pathlib import Path

import pytest

from heatcount.adaptation.verdict import JudgedFrame, Judgement
from heatcount.data import Sample
from heatcount.inference.intervals import IntervalRule
from heatcount.scoring.metrics import ImageScore


def judged(before, after, scenes=None):
    frames = []
    for number, errors in enumerate(zip(before, after, strict=True)):
        scores = [ImageScore(10 + error, 10, (error,) * 4) for error in errors]
        sample = Sample(f"frame{number}", Path("frame.jpg"), None)
        frames.append(JudgedFrame(sample, scenes[number] if scenes else number, *scores))
    return Judgement(frames)


# Gains of 1, 2 and 3 have a standard error of 0.577. The tables give 1.886 for two degrees of freedom at 90%,
# so a mean gain must pass 1.089.
@pytest.mark.parametrize(
    ("after", "verdict", "improved"),
    [
        ([4.9, 3.9, 2.9], "better", True),
        ([4.92, 3.92, 2.92], "unclear", True),
        ([5, 5, 5], "unclear", False),
        ([5.08, 6.08, 7.08], "unclear", False),
        ([5.1, 6.1, 7.1], "worse", False),
    ],
)
def test_the_verdict_is_a_paired_t_test(after, verdict, improved):
    judgement = judged([5, 5, 5], after)
    assert (judgement.verdict, judgement.improved) == (verdict, improved)


def test_many_frames_of_two_scenes_prove_nothing():
    assert judged([5] * 8, [1] * 8, scenes=[0] * 4 + [1] * 4).verdict == "unclear"


def test_the_message_names_what_to_label_next():
    message = judged([1] * 5, [2, 9, 3, 8, 7]).message()
    assert "Keep the starting model" in message and "frame1, frame3, frame4" in message


def test_too_few_frames_for_a_conformal_interval_get_students():
    # A count of 7 has the scale 4, so these errors are ±0.5. The tables give 2.132 for four degrees of freedom at 95%.
    scores = [ImageScore(7, actual, ()) for actual in (5, 9, 9, 5)]
    assert IntervalRule.estimated(scores).factor == pytest.approx(0.5 * 2.132, abs=1e-3)
    assert IntervalRule.estimated(scores * 3).factor == pytest.approx(0.5)
    assert IntervalRule.estimated(scores[:1]) is None
