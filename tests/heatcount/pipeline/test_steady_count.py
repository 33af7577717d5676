import csv

import numpy as np
import pytest

from benchmarks.live_rig import write_clip
from benchmarks.live_steady import raises_alert, steadied
from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.inference.regions import Drawing, read_regions
from heatcount.pipeline.moment import Moment
from heatcount.pipeline.steady_count import SteadyCount
from heatcount.pipeline.video_run import VideoOutputs, count_video
from heatcount.reporting.spreadsheets import csv_bytes
from heatcount.sources.recording import Recording
from tests.support import TINY_MODEL, polygons

STILL = np.random.default_rng(0).normal(25, 1.25, 600)
DOOR = read_regions(polygons(door=[[0, 0], [30, 0], [30, 48], [0, 48]]))


def test_a_still_scene_varies_a_quarter_as_much_and_raises_no_alert_from_15_percent_under_the_limit():
    steady = steadied(STILL)
    assert steady.std() < STILL.std() / 4
    assert not raises_alert(steady, limit=25 / 0.85)


def test_someone_who_is_found_in_one_frame_of_five_does_not_shake_it():
    flickering = 6.0 + (np.random.default_rng(0).random(600) < 0.2)
    assert steadied(flickering)[60:].std() < flickering.std() / 4


@pytest.mark.parametrize("every", [0.2, 1, 5, 10])
@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_a_step_of_30_percent_shows_within_10_seconds(factor, every):
    counts = np.concatenate([STILL[:100], factor * STILL[100 : 100 + round(10 / every)]])
    assert steadied(counts, every)[-1] == pytest.approx(25 * factor, abs=2)


def test_neither_impaired_counts_nor_those_of_other_regions_linger():
    step = SteadyCount()
    counter = Counter(TINY_MODEL)

    def steady(seconds, count, **more):
        return step.take_in(
            Moment(seconds, Pair(None, np.zeros((8, 8, 3), np.uint8)), counter, **more), count, {}
        ).steady

    assert steady(0, 6) == 6
    assert steady(1, 0, impaired="It is dark.") == 3
    assert steady(2, 8) == 7
    assert steady(3, 1, regions=DOOR) == 1


@pytest.fixture
def video_rows(tmp_path):
    """Counts a recording whose light goes out and comes back, and gives the table's rows."""
    rng = np.random.default_rng(0)
    frames = [rng.integers(0, top, (48, 64, 3), np.uint8) for top in [255] * 3 + [40] * 2 + [255] * 7]
    path = write_clip(tmp_path / "gate.mp4", frames, 2)

    def rows(resume=False):
        outputs = VideoOutputs(tmp_path / "counts.csv", tmp_path / "plot.png", resume=resume)
        count_video(Counter(TINY_MODEL), Recording(path), None, 0, Drawing(DOOR, []), outputs)
        with outputs.csv.open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return rows


def test_a_videos_table_has_the_steady_counts_and_the_same_ones_when_it_is_resumed(video_rows, tmp_path):
    whole = video_rows()
    assert [index for index, row in enumerate(whole) if "too dark" in row["impaired"]] == [3, 4]
    for place in ("", " in door"):
        mean = np.mean([float(row[f"count{place}"]) for row in whole[:3]])
        assert float(whole[2][f"steady{place}"]) == pytest.approx(mean, abs=1e-3)
    table = tmp_path / "counts.csv"
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[:6]))
    assert video_rows(resume=True) == whole


def test_a_table_from_before_the_steady_count_is_resumed_in_its_own_columns(video_rows, tmp_path):
    older = [dict(list(row.items())[:-3]) for row in video_rows()]
    (tmp_path / "counts.csv").write_bytes(csv_bytes([older[0].keys(), *(row.values() for row in older[:4])]))
    assert video_rows(resume=True) == older


def test_a_count_that_is_mostly_still_and_now_and_then_wavers_is_steadied_too():
    counts = np.where(np.random.default_rng(0).random(600) < 0.15, 3.2, 3.0)
    assert steadied(counts)[60:].std() < counts.std() / 4
    assert steadied(np.array([0.0] * 60 + [1.0] * 5))[-1] == pytest.approx(1)
