"""Lost frames, interlacing, a closed shutter and several tracks."""

import av
import cv2
import numpy as np
import pytest

from heatcount import HeatcountError
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.sources.recording import Recording
from heatcount.sources.videos import paired_frames
from tests.support import noise, record

GREY = synthetic_scene(np.random.default_rng(0), 160, 120, people=4, night=False).thermal
PHOTO = cv2.resize(90 + noise(8, 6) // 4, (160, 120))


def encode(path, tracks, codec="ffv1", pixels="bgr0", titles=(), lost=(), options=None):
    """`tracks` has each one's frames, and `lost` the numbers of the packets to leave out."""
    with av.open(str(path), "w") as file:
        streams = [file.add_stream(codec, 10, options, width=160, height=120, pix_fmt=pixels) for _ in tracks]
        for stream, title in zip(streams, titles, strict=False):
            stream.metadata["title"] = title
        for stream, frames in zip(streams, tracks, strict=True):
            packets = [packet for frame in frames for packet in stream.encode(av.VideoFrame.from_ndarray(frame))]
            file.mux([packet for number, packet in enumerate(packets + stream.encode()) if number not in lost])
    return path


def codes(recording):
    return [warning.code for warning in recording.warnings()]


@pytest.mark.parametrize(("lost", "frames", "damaged"), [((), 20, 0), ((3,), 13, 6), ((0, 1), 10, 0)])
def test_the_frames_that_build_on_a_lost_h265_frame_are_reported(tmp_path, lost, frames, damaged):
    moving = [np.roll(GREY, shift, 1) for shift in range(20)]
    options = {"x265-params": "keyint=10:min-keyint=10:bframes=0:open-gop=0:log-level=none:pools=none"}
    recording = Recording(encode(tmp_path / "a.ts", [moving], "libx265", "yuv420p", lost=lost, options=options))
    assert len(list(recording)) == frames
    assert [f"has {damaged} damaged" in each.message for each in recording.warnings()] == [True] * bool(damaged)


@pytest.mark.parametrize(("parameters", "comb"), [("interlaced=1", 0), ("interlaced=0", 100)])
def test_only_interlaced_video_has_its_fields_blended(tmp_path, parameters, comb):
    fields = np.full_like(GREY, 50)
    fields[::2] = 150
    path = encode(tmp_path / "a.ts", [[fields] * 3], "libx264", "yuv420p", options={"x264-params": parameters})
    for frame in Recording(path):
        assert np.abs(np.diff(frame.pixels.astype(int), axis=0)).mean() == pytest.approx(comb, abs=5)


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize(
    ("shutter", "counted"),
    [("..xx..", [0, 1, 4, 5]), ("xx..", [2, 3]), ("xxx", [0, 1, 2]), (".xxxxxxxx", [0, 7, 8])],
    ids=["in the middle", "at the start", "always flat", "covered for long"],
)
def test_frames_with_the_shutter_closed_get_no_count(tmp_path, shutter, counted, is_raw):
    scene = np.clip(GREY + np.linspace(0, 60, 160)[:, None], 0, 255).astype(np.uint8)
    closed = np.random.default_rng(0).normal(128, 1, (120, 160, 1)).repeat(3, 2).astype(np.uint8)
    frames = [closed if mark == "x" else scene for mark in shutter]
    if is_raw:
        frames = [7000 + 8 * frame[..., 0].astype(np.uint16) for frame in frames]
    recording = Recording(record(tmp_path / "a.mkv", frames, 2))
    assert [2 * seconds for seconds, _ in paired_frames(None, recording, CameraSettings())] == counted
    assert codes(recording) == ["shutter_closed"] * (len(counted) < len(shutter))


@pytest.mark.parametrize(("visible", "titles"), [(PHOTO, ()), (255 - GREY, ("IR camera", "Visible"))])
def test_each_sensor_gets_its_own_track(tmp_path, visible, titles):
    path = encode(tmp_path / "both.mkv", [[GREY] * 2, [visible] * 2], titles=titles)
    rgb, thermal, alone = (Recording(path) for _ in range(3))
    pairs = [pair.images for _, pair in paired_frames(rgb, thermal, CameraSettings())]
    np.testing.assert_equal(pairs, [{"rgb": visible, "thermal": GREY}] * 2)
    np.testing.assert_equal(next(paired_frames(alone, None, CameraSettings())).pair.images, {"rgb": visible})
    assert (codes(rgb), codes(thermal), codes(alone)) == ([], [], ["tracks_left_out"])


def test_tracks_that_cannot_be_told_apart_are_not_guessed(tmp_path):
    path = encode(tmp_path / "both.mkv", [[GREY], [255 - GREY]])
    with pytest.raises(HeatcountError, match="2 video tracks"):
        next(paired_frames(Recording(path), Recording(path), CameraSettings()))
    alone = Recording(path)
    np.testing.assert_array_equal(next(paired_frames(None, alone, CameraSettings())).pair.thermal, GREY)
    assert codes(alone) == ["tracks_left_out"]
