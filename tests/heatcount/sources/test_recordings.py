"""Recordings as cameras and converters write them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.sources.recording import Recording
from heatcount.sources.videos import paired_frames
from tests.support import write

GREY = synthetic_scene(np.random.default_rng(0), 320, 240, people=8, night=False).thermal[..., 0]
RAW = 7000 + 8 * GREY.astype(np.uint16)


def encode(path, frames, codec, pixels, rate=10, aspect=None, sound_seconds=0, **options):
    with av.open(str(path), "w", options=options) as file:
        video = file.add_stream(codec, rate)
        video.height, video.width = frames[0].shape
        video.pix_fmt = pixels
        if aspect:
            video.codec_context.sample_aspect_ratio = aspect
        sound = file.add_stream("flac", 8000, layout="mono") if sound_seconds else None
        for frame in frames:
            file.mux(video.encode(av.VideoFrame.from_ndarray(frame, "gray16le" if frame.itemsize == 2 else "gray")))
        file.mux(video.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_seconds), np.int16), "s16", "mono")
            silence.sample_rate = 8000
            silence.pts = 0
            file.mux([*sound.encode(silence), *sound.encode()])
    return path


def flir_sequence(path, frames, fps):
    """Each container has a raw record and a camera record, whose time is at 0x384."""
    content = b""
    for number, frame in enumerate(frames):
        raw = struct.pack("<3H26x", 2, 320, 240) + frame.tobytes()
        camera = b"\x02\0".ljust(0x384, b"\0") + struct.pack("<II", 1_700_000_000, 1000 * number // fps)
        directory = struct.pack(">H10xII12xH10xII12x", 1, 128, len(raw), 0x20, 128 + len(raw), len(camera))
        content += struct.pack(">4s16xIII32x", b"FFF", 100, 64, 2) + directory + raw + camera
    return write(path, content)


def tiff_stack(path):
    first, *others = [Image.fromarray(RAW) for _ in range(3)]
    first.save(path, save_all=True, append_images=others)
    return path


def summary(cli, path):
    result = cli.json("video", "--thermal", path, "--csv", path.with_suffix(".csv"))
    return result["frames"], result["mean"], [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: encode(folder / "a.avi", [RAW] * 3, "png", "gray16be"),
        lambda folder: flir_sequence(folder / "a.seq", [RAW] * 3, 5),
        lambda folder: tiff_stack(folder / "a.TIFF"),
    ],
    ids=["16-bit PNG in AVI", "FLIR seq", "TIFF stack"],
)
def test_raw_frames_count_as_each_does_alone(cli, tmp_path, make):
    assert summary(cli, make(tmp_path)) == (3, pytest.approx(Counter().count(thermal=RAW).count, abs=0.01), [])


def test_counting_a_stack_as_an_image_says_that_pages_were_left_out(tmp_path):
    warnings = Counter().count(thermal=tiff_stack(tmp_path / "a.tif")).warnings
    assert "pages_left_out" in [warning.code for warning in warnings]


def test_the_frame_rate_is_the_recordings(tmp_path):
    assert Recording(flir_sequence(tmp_path / "a.seq", [RAW] * 3, 5)).fps == pytest.approx(5)
    assert Recording(encode(tmp_path / "a.h264", [GREY] * 9, "libx264", "yuv420p", rate=9)).fps == pytest.approx(9)


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    path = encode(tmp_path / "a.mp4", [GREY[:, ::2].copy()] * 2, "libx264", "yuv420p", aspect=Fraction(2))
    assert [pair.size for _, pair in paired_frames(None, Recording(path), CameraSettings())] == [(320, 240)] * 2


def test_only_a_file_that_lost_frames_is_called_cut_short(cli, tmp_path):
    frames = [np.roll(GREY, shift, 1) for shift in range(50)]
    counted, _, codes = summary(cli, encode(tmp_path / "a.mkv", frames[:4], "ffv1", "gray", sound_seconds=3))
    assert (counted, "cut_short" in codes) == (4, False)
    whole = encode(tmp_path / "whole.mp4", frames, "mjpeg", "yuvj420p", movflags="faststart")
    with av.open(str(whole)) as file:
        end_of_48th = [packet.pos for packet in file.demux()][48]
    counted, _, codes = summary(cli, write(tmp_path / "cut.mp4", whole.read_bytes()[:end_of_48th]))
    assert (counted, "cut_short" in codes) == (48, True)
