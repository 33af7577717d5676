"""Stand-ins for the ways in which real cameras send their pictures and ask for a login."""

import base64
import errno
import hashlib
import logging
import re
import socket
import socketserver
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import count, islice
from threading import Event, Thread

import av
import numpy as np
import pytest

from benchmarks.live_rig import PASSWORD, USER, RtspServer, free_port, write_clip
from heatcount.imaging.pixels import encode_image
from heatcount.sources import stream_packets
from heatcount.sources.stream import LiveStream
from heatcount.sources.stream_address import LoginError, StreamAddress, StreamError
from heatcount.sources.stream_packets import AddressSource, Encoded
from tests.live_support import new_certificate, program, until, web_server

PATIENCE = 30


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def frames_of(address, how_many, ca_file=None, password=None, timeout=PATIENCE):
    """When each came, and its packet."""
    source = AddressSource(StreamAddress.parse(address, password), ca_file)
    with closing(source.packets(timeout, Event())) as packets:
        found = [(time.monotonic(), encoded) for encoded in islice(packets, how_many)]
    assert len(found) == how_many
    return found


def levels(frames):
    decoded = [frame for _, encoded in frames for frame in encoded.decoder.decode(encoded.packet)]
    return [frame.to_ndarray(format="rgb24").mean() for frame in decoded]


def answer(request, content=b"", status=200, **headers):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.send_header("content-length", str(len(content)))
    request.end_headers()
    with suppress(OSError):
        request.wfile.write(content)


def camera(respond, certificate=None):
    return web_server(type("Camera", (BaseHTTPRequestHandler,), {"do_GET": respond}), certificate)


def challenge(algorithm):
    if algorithm == "basic":
        return 'Basic realm="cam"'
    return f'Digest realm="cam", qop="auth", nonce="n0", algorithm={algorithm}'


def is_logged_in(header, method, target, algorithm):
    """By RFC 7617 and RFC 7616."""
    if algorithm == "basic":
        return header == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    def digest(*parts):
        return hashlib.new(algorithm.replace("-", "").lower(), ":".join(parts).encode()).hexdigest()

    given = {name: quoted or bare for name, quoted, bare in re.findall(r'(\w+)=(?:"([^"]*)"|([^,\s]*))', header or "")}
    counted = given.get("nc", ""), given.get("cnonce", "")
    return given.get("response") == digest(
        digest(USER, "cam", PASSWORD), "n0", *counted, "auth", digest(method, target)
    )


def with_user(address):
    return address.replace("://", f"://{USER}@")


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_snapshot_address_is_asked_twice_a_second(suffix):
    shown = count(50, 50)
    with camera(lambda request: answer(request, encode_image(grey(next(shown)), suffix))) as address:
        started = time.monotonic()
        frames = frames_of(address, 4)
    assert levels(frames) == pytest.approx([50, 100, 150, 200], abs=2)
    assert frames[-1][0] - started >= 1


@pytest.mark.parametrize("length", [True, False], ids=["with lengths", "without"])
def test_mjpeg_whose_boundaries_follow_its_pictures(length):
    def respond(request):
        request.send_response(200)
        request.send_header("content-type", "multipart/x-mixed-replace; boundary=edge")
        request.end_headers()
        with suppress(OSError):
            for level in range(10, 250, 10):
                jpeg = encode_image(grey(level), ".jpg")
                head = "Content-Type: image/jpeg\r\n" + length * f"Content-Length: {len(jpeg)}\r\n" + "\r\n"
                request.wfile.write(head.encode() + jpeg + b"\r\n--edge\r\n")

    with camera(respond) as address:
        assert levels(frames_of(address, 3)) == pytest.approx([20, 30, 40], abs=2)


@pytest.mark.parametrize("algorithm", ["basic", "MD5", "SHA-256"])
def test_each_kind_of_http_login_works_without_a_proxy_or_a_log(algorithm, monkeypatch):
    sent = []
    proxied = []
    logged = []

    def respond(request):
        sent.append(request.headers["authorization"])
        if is_logged_in(sent[-1], "GET", request.path, algorithm):
            answer(request, encode_image(grey(80), ".jpg"))
        else:
            answer(request, status=401, www_authenticate=challenge(algorithm))

    listener = logging.Handler()
    listener.emit = logged.append
    with camera(respond) as address, camera(proxied.append) as proxy, monkeypatch.context() as patch:
        patch.setenv("http_proxy", proxy)
        patch.setenv("no_proxy", "")
        patch.setattr(logging.root, "handlers", [listener])
        patch.setattr(logging.root, "level", logging.DEBUG)
        assert len(levels(frames_of(with_user(address) + "/a?b=c", 2, password=PASSWORD))) == 2
        assert len(sent) == 3 and sent[0] is None, "one challenge serves every picture"
        with pytest.raises(LoginError):
            frames_of(with_user(address), 1, password="wrong")
    assert proxied == []
    assert not any("127.0.0.1" in record.getMessage() for record in logged)


def test_the_login_follows_a_redirect_within_the_camera_and_no_further():
    elsewhere = []

    def ask_for_it(request):
        elsewhere.append(request.headers["authorization"])
        answer(request, status=401, www_authenticate=challenge("basic"))

    def respond(request):
        if not is_logged_in(request.headers["authorization"], "GET", request.path, "MD5"):
            answer(request, status=401, www_authenticate=challenge("MD5"))
        elif request.path == "/picture":
            answer(request, encode_image(grey(80), ".jpg"))
        else:
            answer(request, status=302, location=other if request.path == "/away" else "/picture")

    with camera(ask_for_it) as other, camera(respond) as address:
        assert frames_of(with_user(address), 1, password=PASSWORD)
        with pytest.raises(StreamError, match="another server that wants a login"):
            frames_of(with_user(address) + "/away", 1, password=PASSWORD)
    assert elsewhere == [None]


def write_segments(folder, seconds, **options):
    """Four of that length, at five frames a second. A frame's brightness is twice its number, plus four."""
    options |= {"hls_time": str(seconds), "hls_list_size": "0"}
    with av.open(str(folder / "all.m3u8"), "w", "hls", options) as container:
        stream = container.add_stream("libx264", 5, {"g": "5", "tune": "zerolatency", "crf": "1", "sc_threshold": "0"})
        stream.width, stream.height = 64, 48
        for number in range(20 * seconds):
            # Without grain, a segment would be smaller than what FFmpeg reads to tell its format.
            pixels = grey(2 * number) + np.random.default_rng(number).integers(0, 9, (48, 64, 1), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))


def playlist_server(folder, published, segments_at=""):
    """Its playlist lists the first `published()` segments."""
    head, *entries = (folder / "all.m3u8").read_text().replace("#EXT-X-ENDLIST", "").split("#EXTINF")

    def respond(request):
        if request.path == "/":
            answer(request, b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\nlive/index.m3u8\n")
        elif request.path == "/live/index.m3u8":
            listed = "#EXTINF".join([head, *entries[: published()]]).replace("\nall", f"\n{segments_at}all")
            answer(request, listed.encode())
        else:
            answer(request, (folder / request.path.rpartition("/")[2]).read_bytes())

    return respond


@pytest.mark.parametrize("kind", ["mpegts", "fmp4"])
def test_hls_plays_new_segments_at_their_own_speed(tmp_path, kind):
    write_segments(tmp_path, 1, hls_segment_type=kind)
    with camera(playlist_server(tmp_path, count(1).__next__)) as address:
        started = time.monotonic()
        frames = frames_of(address, 8)
    assert levels(frames) == pytest.approx(range(14, 30, 2), abs=1.5)
    assert frames[-1][0] - started >= 7 / 5


@pytest.mark.slow
def test_hls_segments_that_are_longer_than_the_timeout_leave_no_gap(tmp_path):
    write_segments(tmp_path, 6)
    started = time.monotonic()
    with camera(playlist_server(tmp_path, lambda: 1 + int((time.monotonic() - started) / 6))) as address:
        times = [seconds for seconds, _ in frames_of(address, 65, timeout=5)]
    assert np.diff(times).max() < 2.5


def test_a_dead_cameras_playlist_gives_no_frame(tmp_path):
    write_segments(tmp_path, 1)
    with camera(playlist_server(tmp_path, lambda: 4)) as address, pytest.raises(StreamError, match="nothing came"):
        frames_of(address, 1, timeout=0.5)


def test_the_certificate_of_a_playlists_segments_is_checked_too(tmp_path):
    write_segments(tmp_path, 1)
    own, strange = (new_certificate(tmp_path / f"{name}.pem", "IP:127.0.0.1") for name in ("own", "strange"))
    reached = []
    with (
        camera(reached.append, strange) as stranger,
        camera(playlist_server(tmp_path, count(1).__next__, f"{stranger}/"), own) as address,
        pytest.raises(StreamError, match="certificate was refused"),
    ):
        frames_of(address, 1, own)
    assert reached == []


def once_published(address, **options):
    def first_frames():
        try:
            return frames_of(address, 15, **options)
        except StreamError as error:
            assert "404" in str(error)

    return until(first_frames)


def test_rtsp_falls_back_to_udp(tmp_path, clips):
    program("mediamtx")
    # RTP takes an even port, and its reports the next.
    port = free_port() // 2 * 2
    ports = {"rtpAddress": f"127.0.0.1:{port}", "rtcpAddress": f"127.0.0.1:{port + 1}"}
    with RtspServer(tmp_path, rtspTransports=["udp"], **ports) as server:
        source = ["-re", "-stream_loop", "-1", "-i", clips["thermal"]]
        target = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "udp", server.address("open")]
        server.publishers["open"] = subprocess.Popen([program("ffmpeg"), "-nostdin", "-v", "fatal", *source, *target])
        assert once_published(server.address("open"))


@contextmanager
def rtsp_gate(refusal, behind=None):
    """Its port. `refusal(method, target, authorization)` gives an answer's head, or None to let the request through."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    class Gate(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError), socket.socket() as server:
                if behind:
                    server.connect(("127.0.0.1", behind))
                    Thread(target=copy, args=(server, self.request), daemon=True).start()
                while start := self.rfile.read(4):
                    if start.startswith(b"$"):
                        server.sendall(start + self.rfile.read(int.from_bytes(start[2:])))
                    else:
                        self.judge(start, server)

        def judge(self, start, server):
            head = (start + b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n") + b"\n", b"\n"))).decode()
            headers = dict(line.split(": ", 1) for line in head.splitlines()[1:])
            if refused := refusal(*head.split()[:2], headers.get("Authorization")):
                self.wfile.write(f"RTSP/1.0 {refused}\r\nCSeq: {headers['CSeq']}\r\n\r\n".encode())
            else:
                server.sendall(re.sub(r"Authorization.*\n", "", head).replace("\n", "\r\n").encode() + b"\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Gate) as gate:
        gate.daemon_threads = True
        Thread(target=gate.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield gate.server_address[1]
        finally:
            gate.shutdown()


def test_an_rtsp_login_by_sha_256(rtsp, clips):
    def refusal(method, target, authorization):
        if not is_logged_in(authorization, method, target, "SHA-256"):
            return f"401 Unauthorized\r\nWWW-Authenticate: {challenge('SHA-256')}"

    rtsp.publish("open", clips["thermal"])
    with rtsp_gate(refusal, rtsp.port) as port:
        address = f"rtsp://{USER}@127.0.0.1:{port}/open"
        assert once_published(address, password=PASSWORD)
        with pytest.raises(LoginError):
            frames_of(address, 1, password="wrong")


@pytest.mark.parametrize("asks_first", [False, True], ids=["at once", "after the login"])
def test_an_rtsp_login_is_not_taken_to_another_host(asks_first):
    def redirect(method, target, authorization):
        if asks_first and not is_logged_in(authorization, method, target, "MD5"):
            return f"401 Unauthorized\r\nWWW-Authenticate: {challenge('MD5')}"
        return f"302 Moved\r\nLocation: rtsp://localhost:{other}/"

    reached = []
    with (
        rtsp_gate(lambda *request: reached.append(request) or "404 Not Found") as other,
        rtsp_gate(redirect) as port,
        pytest.raises(StreamError, match="redirects to another server"),
    ):
        frames_of(f"rtsp://{USER}@127.0.0.1:{port}/", 1, password=PASSWORD)
    assert reached == []


class Handed:
    """A source whose packets arrive when the test says so."""

    def __init__(self, path, first):
        self.container = av.open(path)
        self.unsent = [packet for packet in self.container.demux(video=0) if packet.size][first:]
        self.allowed = 0

    def packets(self, timeout, stopping):
        for number, packet in enumerate(self.unsent):
            while number >= self.allowed and not stopping.wait(0.002):
                pass
            yield Encoded(packet, self.container.streams.video[0].codec_context)
        stopping.wait()


@pytest.mark.parametrize("first", [0, 7], ids=["from its first frame", "joined later"])
def test_gradual_refresh_gives_the_newest_whole_picture_at_every_look(tmp_path, first):
    scenery = np.random.default_rng(0).integers(0, 256, (12, 80, 1), np.uint8).repeat(8, 0).repeat(8, 1).repeat(3, 2)
    pictures = [np.ascontiguousarray(scenery[:, 2 * number : 2 * number + 320]) for number in range(150)]
    refresh = {"x264-params": "intra-refresh=1:keyint=20:scenecut=0:repeat-headers=1", "crf": "10"}
    source = Handed(write_clip(tmp_path / "drone.mp4", pictures, 10, **refresh), first)
    stream = LiveStream(source, timeout=PATIENCE)
    stream.start()
    try:
        for allowed in range(10, 140, 10):
            source.allowed = allowed
            until(lambda: stream.frames == source.allowed)
            picture = stream.picture_at(time.monotonic())
            # Two sweeps are time enough to find out how this stream starts.
            if allowed >= 60:
                assert np.abs(picture.pixels().astype(int) - pictures[first + allowed - 1]).mean() < 3
        assert stream.condition() == ("live", None)
    finally:
        stream.stop()


def test_a_macs_camera_is_given_a_rate_and_asked_again_between_frames(tmp_path, monkeypatch):
    """There is no AVFoundation here, so this stands in for what FFmpeg's source says that it does."""
    clip = av.open(write_clip(tmp_path / "clip.mp4", map(grey, (40, 80, 120)), 25))
    packets = clip.demux()

    class Device(closing):
        streams = clip.streams

        def demux(self):
            yield next(packets)
            raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    def open_device(name, options, *_):
        if options.get("framerate") != "25":
            raise av.error.OSError(errno.EIO, "Input/output error")
        return Device(clip)

    monkeypatch.setattr(stream_packets, "open_container", open_device)
    monkeypatch.setattr(av, "formats_available", {"avfoundation"})
    with closing(AddressSource(StreamAddress(("0",), "avfoundation")).packets(PATIENCE, Event())) as received:
        assert levels([(0, encoded) for encoded in islice(received, 3)]) == pytest.approx([40, 80, 120], abs=2)
