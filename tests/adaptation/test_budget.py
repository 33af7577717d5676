import pytest

from heatcount.adaptation.budget import Budget

# Three trials, and the last run.
WEIGHTS = [0.5, 0.5, 0.5, 1]


@pytest.mark.parametrize("done_share", [0, 0.01, 0.4])
def test_it_gives_no_estimate_before_the_pace_is_known(done_share):
    assert Budget(900, WEIGHTS, lambda: 8).seconds_left(0, done_share) is None


def test_the_estimate_follows_the_pace_and_not_the_time_allowed():
    # A fifth took 20 s, so the rest takes 80 s. The export is expected to take 60 s.
    assert Budget(900, WEIGHTS, lambda: 20).seconds_left(1) == pytest.approx(140)


def test_a_slow_machine_is_expected_to_end_when_the_time_is_up():
    assert Budget(900, WEIGHTS, lambda: 300).seconds_left(1) == 600
