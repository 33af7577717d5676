from dataclasses import replace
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


@pytest.mark.parametrize(
    ("after", "verdict", "improved"),
    [
        ([4, 3, 2, 4, 3], "better", True),
        ([1, 8, 2, 7, 5], "unclear", True),
        ([5, 5, 5, 5, 5], "unclear", False),
        ([6, 7, 8, 6, 7], "worse", False),
    ],
)
def test_only_a_change_beyond_chance_gets_a_verdict(after, verdict, improved):
    judgement = judged([5] * 5, after)
    assert (judgement.verdict, judgement.improved) == (verdict, improved)


def test_a_file_that_is_worse_than_the_start_is_not_handed_over_whatever_the_trials_said():
    judgement = replace(judged([5] * 5, [3] * 5), delivered=5.5)
    assert (judgement.verdict, judgement.improved) == ("unclear", False)
    assert judgement.message().startswith("Keep the starting model: the finished one is 5.5 people off")


def test_frames_that_the_start_learnt_from_prove_nothing():
    judgement = replace(judged([5] * 5, [3] * 5), is_fair=False)
    assert judgement.verdict == "unclear" and "had learnt from those frames" in judgement.message()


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
