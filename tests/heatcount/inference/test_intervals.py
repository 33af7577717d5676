import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest

from heatcount import Counter, open_dataset
from heatcount.data.synthetic import write_synthetic
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.metadata import ModelMetadata
from heatcount.scoring.metrics import ImageScore
from heatcount.training.checkpoint import read_metadata
from tests.support import QUICK


def scores(predicted, actual):
    return [ImageScore(*each, ()) for each in zip(predicted, actual, strict=True)]


@pytest.mark.parametrize(("images", "error"), [(9, 9), (10, 10), (18, 18), (19, 18), (29, 27), (99, 90)])
def test_the_factor_is_the_conformal_rank_of_the_scaled_errors(images, error):
    # A count of 7 has a scale of 8 ^ (2/3) = 4.
    rule = IntervalRule.calibrated(scores([7] * images, 7 + np.arange(images, 0, -1)))
    assert (rule.factor, rule.images) == (pytest.approx(error / 4), images)


def test_eight_images_are_too_few():
    assert IntervalRule.calibrated(scores([7] * 8, range(8))) is None


def test_an_interval_grows_with_the_count_and_stops_at_zero():
    rule = IntervalRule(level=0.9, factor=0.5, exponent=2 / 3, images=9)
    ends = [end for count in (-3, 0, 7, 124) for end in rule.around(count)]
    assert ends == pytest.approx([0, 0, 0, 0.5, 5, 9, 111.5, 136.5])
    seen = scores([0, 7, 7, 124], [1, 6, 10, 130])
    assert (rule.coverage(seen), rule.mean_width(seen)) == pytest.approx((0.5, (0.5 + 4 + 4 + 25) / 4))


def test_nine_in_ten_fresh_counts_are_covered_whatever_the_errors_are_like():
    rng = np.random.default_rng(0)

    def draw(images):
        actual = rng.integers(0, 300, images)
        return scores(0.8 * actual + rng.standard_cauchy(images), actual)

    covered = [IntervalRule.calibrated(draw(19)).coverage(draw(50)) for _ in range(400)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def test_a_model_from_before_intervals_opens_without_one(tmp_path):
    record = read_metadata("lite").model_dump(mode="json", exclude={"interval"})
    assert ModelMetadata.from_properties({"heatcount": json.dumps(record)}, tmp_path).interval is None


def test_training_calibrates_the_interval_that_count_and_evaluate_report(cli, tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    write_synthetic(data, {"train": 4, "val": 19}, (96, 64), max_people=8, seed=0)
    cli.ok("train", data, *QUICK, "--init", "lite", "--steps", "2", "--out", run)
    samples = open_dataset(data).split("val")
    counter = Counter(run)
    results = [counter.count_pair(sample.read()) for sample in samples]
    inside = [
        result.interval[0] - 1e-6 <= len(sample.points()) <= result.interval[1] + 1e-6
        for result, sample in zip(results, samples, strict=True)
    ]
    assert (counter.metadata.interval.images, sum(inside)) == (19, 18)

    report = cli.json("evaluate", data, "--split", "val", "--model", run)
    # The 18th image lies on the very edge.
    assert report["interval_coverage"] == pytest.approx(17.5 / 19, abs=0.51 / 19)
    assert report["interval_width"] == pytest.approx(np.mean([np.ptp(result.interval) for result in results]))
    assert "90% interval holds the true count in" in cli.ok("evaluate", data, "--split", "val", "--model", run).out

    low, high = results[0].interval
    one = ["count", "--rgb", samples[0].rgb, "--thermal", samples[0].thermal, "--model", run]
    assert cli.json(*one)["interval"] == [low, high]
    assert cli.ok(*one).out == f"{results[0].count:.1f} people (90% interval: {low:.1f} to {high:.1f})\n"
    cli.ok("count", data / "val", "--model", run, "--csv", tmp_path / "counts.csv")
    with (tmp_path / "counts.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert [float(row["interval low"]), float(row["interval high"])] == pytest.approx([low, high], abs=1e-3)


def test_too_few_validation_images_leave_no_interval_not_even_the_starting_models(cli, synthetic, pair_files, tmp_path):
    assert "no interval" in cli.ok("train", synthetic, *QUICK, "--init", "lite", "--steps", 1, "--out", tmp_path).err
    assert cli.json("count", "--rgb", pair_files[0], "--model", tmp_path)["interval"] is None
    report = cli.json("evaluate", synthetic, "--model", tmp_path)
    assert (report["interval_coverage"], report["interval_width"]) == (None, None)


def test_a_large_crowd_gets_the_share_by_which_a_whole_camera_was_off():
    def camera(counted, actual):
        return [SimpleNamespace(predicted=counted, actual=actual, modality="rgb", doubt=None)] * 10

    rule = IntervalRule.across_cameras([camera(7, 7), camera(7, 8.75)])
    # The biases are 0 and 0.2, so their root mean square is 0.14142. Nine in ten lie within 1.64485 times that.
    assert (rule.factor, rule.bias) == pytest.approx((1.75 / 4, 0.23262), abs=1e-5)
    assert rule.around(7) == pytest.approx((5.25, 8.75))
    assert rule.around(999) == pytest.approx((766.6, 1231.4), abs=0.1), "and not 999 ± 43.75"
    assert [rule.coverage(camera(999, actual)) for actual in (1230, 1233)] == [1, 0]
    assert "bias" not in IntervalRule.calibrated(camera(7, 9)).model_dump(), "one camera's own errors hold its bias"
