import csv

import numpy as np
import pytest
from PIL import Image

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.reporting.plots import Timeline
from heatcount.sources.recording import Recording
from heatcount.sources.videos import paired_frames
from tests.support import TINY_MODEL, noise, record, write


def numbered(path, count, fps):
    return record(path, [np.full((48, 64, 3), number, np.uint8) for number in range(count)], fps)


@pytest.mark.parametrize(
    ("offset", "wanted"), [(0, [0, 3, 7, 10, 13, 17, 17, None]), (0.3, [None, None, 0, 1, 4, 8, 11, 14])]
)
def test_frames_are_paired_by_time(tmp_path, offset, wanted):
    rgb, thermal = (
        Recording(numbered(tmp_path / "v.avi", 18, 30), offset),
        Recording(numbered(tmp_path / "t.avi", 8, 9)),
    )
    pairs = list(paired_frames(rgb, thermal, CameraSettings()))
    assert [seconds for seconds, _ in pairs] == pytest.approx(np.arange(8) / 9)
    assert [None if pair.rgb is None else pair.rgb[0, 0, 0] for _, pair in pairs] == wanted
    assert [bool(pair.warnings) for _, pair in pairs] == [number is None for number in wanted]


def test_a_16_bit_recording_keeps_its_depth(tmp_path):
    ramp = np.tile(np.linspace(7000, 7200, 256).astype(np.uint16), (48, 1))
    ((_, pair),) = paired_frames(None, Recording(record(tmp_path / "raw.mkv", [ramp], 9)), CameraSettings())
    assert pair.readings["thermal"].source == "raw"
    assert np.ptp(pair.thermal) > 240


def test_the_command_writes_a_series_a_plot_and_an_overlay(cli, tmp_path):
    scenes = [synthetic_scene(np.random.default_rng(n), 128, 96, n, night=False) for n in range(6)]
    rgb = record(tmp_path / "ü v.avi", [scene.rgb for scene in scenes for _ in range(3)], 6)
    thermal = record(tmp_path / "t.avi", [scene.thermal for scene in scenes], 2)
    outputs = ["--csv", tmp_path / "out.csv", "--overlay", tmp_path / "out.mp4"]
    summary = cli.json("video", "--rgb", rgb, "--thermal", thermal, *outputs, "--every", "1", "--model", TINY_MODEL)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = [(float(row["seconds"]), float(row["count"])) for row in csv.DictReader(file)]
    counter = Counter(TINY_MODEL)
    assert rows == [(n, round(counter.count(scene.rgb, scene.thermal).count, 3)) for n, scene in enumerate(scenes[::2])]
    assert (summary["frames"], summary["warnings"]) == (3, [])
    assert Image.open(tmp_path / "out.png").format == "PNG"
    assert [frame.seconds for frame in Recording(tmp_path / "out.mp4")] == [0, 1, 2]


def test_bad_recordings_are_named(cli, tmp_path):
    out = ["--csv", tmp_path / "out.csv"]
    assert "not a readable video" in cli.error("video", "--rgb", write(tmp_path / "a.mp4", "junk"), *out)
    whole = record(tmp_path / "b.avi", [noise(seed=seed) for seed in range(20)], 5).read_bytes()
    cut = write(tmp_path / "cut.avi", whole[: len(whole) // 2])
    assert [each["code"] for each in cli.json("video", "--rgb", cut, *out)["warnings"]] == ["cut_short"]
    assert "would overwrite" in cli.error("video", "--rgb", cut, *out, "--overlay", cut)


def test_a_long_timeline_stays_small_and_keeps_its_peak():
    timeline = Timeline(["$\\bad$", "b"])
    for step in range(9000):
        timeline.add(step, [99 if step == 1234 else 1, 0])
    assert len(timeline._bins) <= 2000 and np.array(timeline._bins)[:, 3, 1].max() == 99
    assert timeline.png().startswith(b"\x89PNG")
