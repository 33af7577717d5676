import signal
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

import av
import numpy as np
import pytest

from benchmarks.live_rig import PASSWORD, USER, free_port, write_clip
from heatcount.imaging.pixels import encode_image
from heatcount.sources.stream import LiveStream
from heatcount.sources.stream_address import StreamAddress
from heatcount.sources.stream_packets import AddressSource
from tests.live_support import SIZE, silent_server, until, web_server
from tests.support import noise, record


@pytest.fixture
def opened():
    """A function from an address to its running stream."""
    with ExitStack() as stack:

        def open_stream(address, password=None, **options):
            stream = LiveStream(AddressSource(StreamAddress.parse(str(address), password)), **options)
            stream.start()
            stack.callback(stream.stop)
            return stream

        yield open_stream


def reaches(stream, state, cause=""):
    """The newest picture, once the stream is in that state."""

    def matching():
        picture = stream.picture_at(time.monotonic())
        found, reason = stream.condition()
        return found == state and cause in (reason or "") and [picture]

    return until(matching)[0]


def test_it_reconnects_after_a_stop_and_after_a_stall(rtsp, clips, opened):
    stream = opened(rtsp.address("open"), timeout=2)
    reaches(stream, "offline", "404")
    rtsp.publish("open", clips["thermal"])
    assert reaches(stream, "live").pixels().shape == (SIZE[1], SIZE[0], 3)
    rtsp.publishers["open"].send_signal(signal.SIGSTOP)
    reaches(stream, "offline", "nothing came for 2 s")
    rtsp.publishers["open"].send_signal(signal.SIGCONT)
    reaches(stream, "live")
    rtsp.unpublish("open")
    reaches(stream, "offline")


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_server_that_accepts_and_sends_nothing_times_out(opened, scheme):
    with silent_server() as port:
        stream = opened(f"{scheme}://127.0.0.1:{port}/1", timeout=0.5)
        assert reaches(stream, "offline", "nothing came for 0.5 s") is None
        until(lambda: stream.connections >= 2)


def test_tries_to_connect_back_off(opened):
    started = time.monotonic()
    stream = opened(f"rtsp://127.0.0.1:{free_port()}/1")
    until(lambda: stream.connections >= 4)
    assert time.monotonic() - started >= 0.25 + 0.5 + 1
    assert stream.condition() == ("offline", "Connection refused")


def test_a_password_with_odd_characters_works_and_is_never_shown(rtsp, clips, opened, capfd):
    rtsp.publish("locked", clips["thermal"])
    escaped = "".join(f"%{byte:02X}" for byte in PASSWORD.encode())
    streams = [
        opened(rtsp.address("locked", f"{USER}:{PASSWORD}@")),
        opened(rtsp.address("locked", f"{USER}:{escaped}@")),
        opened(rtsp.address("locked", f"{USER}@"), PASSWORD),
    ]
    wrong = opened(rtsp.address("locked", f"{USER}:s3cr#t@"))
    for stream in streams:
        assert reaches(stream, "live")
    reaches(wrong, "offline", "refused the user or the password")
    assert "s3cr" not in str([wrong.condition(), *capfd.readouterr()])


def test_http_mjpeg_is_read_through_a_change_of_resolution_and_freezes_when_it_repeats(opened):
    scene = {"width": 64, "seed": None}

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while not self.server.closing.wait(0.05):
                    jpeg = encode_image(noise(scene["width"], seed=scene["seed"]), ".jpg")
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")

    with web_server(Camera) as address:
        stream = opened(address, frozen_after=0.5)
        assert reaches(stream, "live").frame.width == 64
        scene.update(width=96, seed=1)
        assert reaches(stream, "frozen").frame.width == 96
        scene.update(seed=None)
        reaches(stream, "live")


@pytest.mark.parametrize("options", [{}, {"tune": "film"}], ids=["in order", "with B-frames"])
def test_a_reader_that_comes_late_gets_the_newest_frame(tmp_path, opened, options):
    # Each frame's brightness is its number.
    frames = (np.full((48, 64, 3), number, np.uint8) for number in range(250))
    stream = opened(write_clip(tmp_path / "ramp.mp4", frames, 25, g="10", crf="1", **options))
    until(lambda: stream.frames >= 35)
    least = stream.frames
    picture = stream.picture_at(time.monotonic())
    assert any(least - 5 <= picture.pixels().mean() + 250 * loop <= stream.frames + 1 for loop in range(10))


def test_a_file_loops_no_faster_than_real_time_and_keeps_its_raw_values(tmp_path, opened):
    frames = [7000 + noise(channels=1, seed=seed).astype(np.uint16) for seed in range(5)]
    started = time.monotonic()
    stream = opened(record(tmp_path / "raw.mkv", frames, 20))
    until(lambda: stream.frames >= 16)
    assert time.monotonic() - started >= 15 / 20
    pixels = reaches(stream, "live").pixels()
    assert any(np.array_equal(pixels, frame) for frame in frames)
    assert stream.connections == 1


def test_a_files_clock_that_jumps_does_not_stop_it(tmp_path, clips, opened):
    with av.open(clips["rgb"]) as source, av.open(tmp_path / "jump.mkv", "w") as target:
        copy = target.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(each for each in source.demux(video=0) if each.size):
            packet.pts += (index >= 3) * int(3600 / packet.time_base)
            packet.dts = packet.pts
            packet.stream = copy
            target.mux(packet)
    stream = opened(tmp_path / "jump.mkv")
    until(lambda: stream.frames > 6)
    assert reaches(stream, "live")


def test_a_device_that_is_not_plugged_in_is_offline(opened):
    stream = opened("/dev/video987")
    assert reaches(stream, "offline", "No such file") is None
