import pytest

from heatcount.adaptation.plan import Speeds, learning_rate_for, make_plan, steps_that_fit
from heatcount.training.config.settings import read_recipe, validate_settings

TEACHER, STUDENT = (validate_settings(read_recipe(name)) for name in ("adapt-teacher", "adapt-student"))


@pytest.mark.parametrize("minutes", [3, 15])
@pytest.mark.parametrize("speeds", [Speeds(0.3, 0.04, 0.14), Speeds(2, 0.1, 0.4)], ids=["fast", "slow"])
def test_the_work_fits_into_the_minutes(speeds, minutes):
    plan = make_plan(60 * minutes, speeds, TEACHER, STUDENT, labeled=10, unlabeled=5000, folds=3)
    features = (10 * plan.views + plan.unlabeled) * speeds.features
    students = (3 * plan.fold_steps + plan.final_steps) * speeds.student_step
    assert 0.1 * 60 * minutes < features + 4 * plan.teacher_steps * speeds.teacher_step + students < 0.9 * 60 * minutes


@pytest.mark.parametrize(
    ("seconds_left", "steps"),
    [(50, 300), (105, 600), (150, 810), (500, 900)],
    ids=["slower", "as timed", "faster, less a tenth for safety", "no more than the recipe"],
)
def test_the_steps_follow_a_machine_whose_speed_changed(seconds_left, steps):
    assert steps_that_fit(600, most=900, seconds_needed=100, seconds_left=seconds_left) == steps


@pytest.mark.parametrize(("steps", "rate"), [(8, 2.5e-3), (50, 1e-3), (200, 5e-4), (900, 5e-4)])
def test_a_student_with_few_steps_learns_at_a_higher_rate(steps, rate):
    assert learning_rate_for(steps, 5e-4) == pytest.approx(rate)
