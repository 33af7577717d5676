from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from threading import Event

import pytest

from benchmarks.live_rig import PASSWORD, USER, RtspServer, free_port
from heatcount import HeatcountError
from heatcount.imaging.pixels import encode_image
from heatcount.sources import stream_tls
from heatcount.sources.stream_address import StreamAddress, StreamError
from heatcount.sources.stream_packets import AddressSource
from tests.live_support import new_certificate, program, until, web_server
from tests.support import noise, write


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    ca = new_certificate(folder / "ca.pem")
    return {
        None: None,
        "ca": ca,
        "issued": new_certificate(folder / "issued.pem", "IP:127.0.0.1,DNS:localhost", ca),
        "another's": new_certificate(folder / "other.pem", "DNS:other.test", ca),
        "self-signed": new_certificate(folder / "own.pem", "DNS:camera.test"),
        "named by its address": new_certificate(folder / "192.0.2.64.pem"),
        "named in words": new_certificate(folder / "IP Camera.pem"),
    }


@contextmanager
def camera(certificate, host="127.0.0.1"):
    """The address of an MJPEG camera with a login, and the requests that reach it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers)
            self.send_response(200)
            self.send_header("content-type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            self.wfile.write(
                (b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + encode_image(noise(), ".jpg") + b"\r\n") * 20
            )

    with web_server(Handler, certificate) as address:
        yield address.replace("127.0.0.1", f"viewer:hunter2@{host}") + "/", requests


def first_packet(address, ca_file, password=None):
    with closing(AddressSource(StreamAddress.parse(address, password), ca_file).packets(30, Event())) as packets:
        return next(packets).packet


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    ("shown", "trusted"),
    [("issued", "ca"), *((own, own) for own in ("self-signed", "another's", "named in words", "named by its address"))],
)
def test_a_private_ca_or_the_cameras_own_certificate_is_trusted(certificates, host, shown, trusted):
    with camera(certificates[shown], host) as (address, _):
        assert first_packet(address, certificates[trusted]).size > 1000


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    ("shown", "trusted", "cause"),
    [
        ("self-signed", None, "self-signed"),
        ("issued", None, "issuer"),
        ("issued", "self-signed", "issuer"),
        ("another's", "ca", "for another name"),
    ],
)
def test_any_other_certificate_gets_no_request_and_the_fix(certificates, host, shown, trusted, cause):
    with camera(certificates[shown], host) as (address, requests), pytest.raises(StreamError) as raised:
        first_packet(address, certificates[trusted])
    assert cause in str(raised.value) and "`ca_file`" in str(raised.value) and host not in str(raised.value)
    assert requests == []


@pytest.fixture
def passing_the_first_check(certificates, monkeypatch):
    """As if the right camera had answered the first connection, whoever answers next."""
    (right,) = stream_tls.read_certificates(certificates["issued"])
    return lambda: monkeypatch.setattr(stream_tls, "_shown_certificate", lambda *_: right)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_connection_that_carries_the_password_is_checked_too(certificates, passing_the_first_check, host):
    passing_the_first_check()
    with camera(certificates["another's"], host) as (address, requests), pytest.raises(StreamError):
        first_packet(address, certificates["ca"])
    assert requests == []


def test_rtsps_is_checked_in_the_same_way_and_uses_no_proxy(
    certificates, clips, tmp_path, passing_the_first_check, monkeypatch
):
    program("mediamtx")
    program("ffmpeg")
    port = free_port()
    own = certificates["self-signed"]
    tls = {"rtspServerCert": str(own), "rtspServerKey": str(own.with_suffix(".key"))}
    address = f"rtsps://{USER}@127.0.0.1:{port}/locked"

    def plays():
        try:
            return first_packet(address, own, PASSWORD).size
        except StreamError as error:
            assert "404" in str(error)

    with RtspServer(tmp_path, rtspEncryption="optional", rtspsAddress=f"127.0.0.1:{port}", **tls) as server:
        server.publish("locked", clips["thermal"])
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
        monkeypatch.setenv("no_proxy", "")
        until(plays)
        with pytest.raises(StreamError, match="certificate was refused"):
            first_packet(address, None)
        passing_the_first_check()
        with pytest.raises(StreamError, match="certificate was refused"):
            first_packet(address, certificates["ca"], PASSWORD)


def test_a_certificate_is_read_as_windows_saves_it_and_another_file_is_named(certificates, tmp_path):
    text = certificates["self-signed"].read_text()
    saved = write(tmp_path / "saved.pem", f"\ufeff{text}".replace("\n", "\r\n"))
    with camera(certificates["self-signed"]) as (address, _):
        assert first_packet(address, saved).size > 1000
    with pytest.raises(HeatcountError, match="holds no certificate in PEM form"):
        stream_tls.read_certificates(certificates["ca"].with_suffix(".key"))
