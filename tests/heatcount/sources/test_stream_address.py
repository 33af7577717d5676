import pytest

from heatcount import HeatcountError
from heatcount.sources.stream_address import StreamAddress


@pytest.mark.parametrize(
    ("text", "password", "urls"),
    [
        ("RTSP://cam:554/1?a=b@c", None, ["rtsp://cam:554/1?a=b@c"]),
        ("rtsp://[::1]:554/1", None, ["rtsp://[::1]:554/1"]),
        ("rtsp://me:a#b@c/d@cam/1", None, ["rtsp://me:a%23b%40c%2Fd@cam/1"]),
        ("rtsp://me:100%@cam/1", "unused", ["rtsp://me:100%25@cam/1"]),
        ("rtsp://me:a%40b@cam/1", None, ["rtsp://me:a%40b@cam/1", "rtsp://me:a%2540b@cam/1"]),
        ("http://me@cam/1", "a%40 é", ["http://me:a%2540%20%C3%A9@cam/1"]),
    ],
)
def test_a_password_is_escaped_wherever_it_is_given(text, password, urls):
    address = StreamAddress.parse(text, password)
    assert list(address.urls) == urls
    assert "cam" not in repr(address)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rstp://me:hunter2@cam/1", "rstp:// streams cannot be read"),
        ("rtsp://me:hunter2@cam:port/1", "no usable host"),
        ("rtsp://me:hunter2/1", "no usable host"),
        ("me:hunter2@cam/1", "neither an address nor a file"),
        ("rtsp:/cam/1?password=hunter2", "neither an address nor a file"),
        ("gone.mp4", "There is no file gone.mp4"),
        (__file__, "not a readable video"),
    ],
)
def test_a_mistake_is_named_without_the_password(text, cause):
    with pytest.raises(HeatcountError, match=cause) as raised:
        StreamAddress.parse(text)
    assert "hunter2" not in str(raised.value)


def test_a_device_is_recognised():
    assert StreamAddress.parse("/dev/video7") == StreamAddress(("/dev/video7",), "v4l2")
