import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from heatcount import Counter, HeatcountError
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.decoding import decode_image
from heatcount.imaging.fires import fire_and_glow
from heatcount.imaging.headers import read_header
from heatcount.imaging.input_checks import check_pair
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import upright
from heatcount.imaging.thermal_scaling import SteadyRange, scene_range, to_eight_bits
from tests.support import noise, read_image, write

SCENE = synthetic_scene(np.random.default_rng(0), 320, 240, people=8, night=False)
GREY = SCENE.thermal[..., 0]
RAW = 7000 + 8 * GREY.astype(np.uint16)


@pytest.fixture(scope="module")
def counter():
    return Counter("lite")


def saved(pixels, kind, **options):
    content = io.BytesIO()
    if kind == "NPY":
        np.save(content, pixels)
    elif kind.startswith("."):
        content.write(cv2.imencode(kind, pixels)[1])
    else:
        Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def with_segments(jpeg, marker, payload, prefix=b""):
    parts = [prefix + payload[start : start + 60_000] for start in range(0, len(payload), 60_000)]
    return (
        jpeg[:2]
        + b"".join(bytes([0xFF, marker]) + struct.pack(">H", len(each) + 2) + each for each in parts)
        + jpeg[2:]
    )


def exif(**tags):
    record = Image.Exif()
    record.update({{"make": 271, "orientation": 274}[name]: value for name, value in tags.items()})
    return record


def flir(pixels, photo=None, view=(2, 0, 0), photo_kind="JPEG"):
    header = struct.pack("<3H26x", 2, 320, 240)
    records = {1: header + pixels} | (
        {0x0E: header + saved(photo, photo_kind), 0x2A: struct.pack("<fhh", *view)} if photo is not None else {}
    )
    directory, start = b"", 64 + 32 * len(records)
    for kind, record in records.items():
        directory, start = directory + struct.pack(">H10xII12x", kind, start, len(record)), start + len(record)
    payload = struct.pack(">4s16xIII32x", b"FFF", 100, 64, len(records)) + directory + b"".join(records.values())
    return with_segments(saved(noise(320, 240), "JPEG"), 0xE1, payload, b"FLIR\0\1\0\0")


def dji(raw, preview=(320, 240), **tags):
    return with_segments(saved(noise(*preview), "JPEG", exif=exif(make="DJI", **tags)), 0xE3, raw.tobytes())


def codes(pair):
    return [warning.code for warning in check_pair(pair)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(RAW, "PNG"),
        lambda: saved(RAW, "TIFF"),
        lambda: saved(RAW.astype(">u2"), "NPY"),
        lambda: saved(np.asfortranarray(RAW / 100 - 273.15), "NPY"),
        lambda: saved((RAW / 100).astype(np.float32), "TIFF"),
        lambda: saved(RAW / 100, ".tiff"),
        lambda: saved(RAW.astype(np.int16) - 8000, ".tiff"),
        lambda: saved(np.dstack([RAW] * 3), ".png"),
        lambda: saved(np.dstack([RAW] * 3 + [np.full_like(RAW, 65535)]), ".png"),
        lambda: saved(np.rot90(RAW).copy(), "PNG", exif=exif(orientation=6)),
        lambda: saved(np.rot90(RAW).copy(), "TIFF", exif=exif(orientation=6)),
        lambda: flir(RAW.tobytes()),
        lambda: flir(saved(RAW, "PNG")),
        lambda: flir(saved(RAW.byteswap(), "PNG")),
        lambda: dji(RAW),
        lambda: dji(np.rot90(RAW), (240, 320), orientation=6),
    ],
)
def test_every_form_of_a_raw_frame_gives_one_picture(make):
    decoded = decode_image(make(), "thermal")
    assert (decoded.reading.source, read_header(make()).upright_size) == ("raw", (320, 240))
    assert np.abs(decoded.image.astype(int) - read_image(RAW, "thermal")).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_agree_with_pillow(orientation):
    wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(noise(), "PNG", exif=exif(orientation=orientation)))))
    assert np.array_equal(upright(noise(), orientation), wanted)


def test_an_enlarged_preview_sets_the_frame():
    assert Pair.read(thermal=dji(RAW, (640, 480))).size == (640, 480)


def test_a_damaged_raw_frame_leaves_the_preview_and_says_so():
    for content in (flir(RAW.tobytes()[:999]), flir(b"\x89PNG"), dji(RAW[:200])):
        pair = Pair.read(thermal=content)
        assert (pair.readings["thermal"].source, codes(pair)) == ("preview", ["preview_only"])


@pytest.mark.parametrize("make", [lambda: flir(RAW.tobytes()), lambda: dji(RAW, (640, 480))], ids=["FLIR", "DJI"])
def test_a_whole_raw_frame_outlasts_a_preview_that_is_cut_short(make):
    whole = make()
    pair = Pair.read(thermal=whole[:-9000])
    np.testing.assert_array_equal(pair.thermal, Pair.read(thermal=whole).thermal)
    assert "without its damaged preview" in pair.readings["thermal"].description
    with pytest.raises(HeatcountError):
        Pair.read(thermal=whole[:100_000])


def with_warm_spot(frame, excess):
    rows, columns = np.indices(frame.shape)
    return frame + excess * np.exp(-((rows - 200) ** 2 + (columns - 40) ** 2) / (2 * 10**2))


@pytest.mark.parametrize(
    "in_units",
    [lambda celsius: celsius, lambda celsius: (100 * celsius + 27315).clip(0, 65535).astype(np.uint16)],
    ids=["degrees", "saturating centikelvins"],
)
def test_a_fire_does_not_take_the_range(in_units):
    celsius = GREY / 16 + np.linspace(10, 14, 320)
    plain = scene_range(in_units(celsius))
    burning = scene_range(in_units(with_warm_spot(celsius, 600)))
    assert burning == pytest.approx(plain, abs=0.1 * (plain.high - plain.low))


def test_a_swimmer_in_even_water_or_a_hot_drink_is_no_fire():
    water = np.random.default_rng(0).normal(4, 0.02, (240, 320))
    swimmer = with_warm_spot(water, 30)
    drink_in_counts = with_warm_spot(12_200 + 100 * water, 7400)
    for frame in (swimmer, 100 * swimmer + 27315, drink_in_counts):
        assert fire_and_glow(frame, np.ones(frame.shape, bool), noise=np.std(frame[:100])) is None


def test_a_flir_file_with_a_photo_is_a_pair_cut_to_the_thermal_view():
    photo = np.zeros((480, 640, 3), np.uint8)
    photo[100:340, 190:510] = SCENE.rgb
    content = flir(RAW.tobytes(), photo, view=(2, 30, -20))
    pair = Pair.read(thermal=content)
    assert pair.readings["rgb"].source == "embedded"
    assert np.abs(pair.rgb.astype(int) - SCENE.rgb).mean() < 5
    assert Pair.read(SCENE.rgb, content).readings["rgb"].source == "picture"


@pytest.mark.parametrize("fault", ["engine", "dead", "nan", "no data", "sky"])
def test_faults_and_extremes_do_not_wash_people_out(fault):
    frame, rng = RAW.astype(np.float32), np.random.default_rng(0)
    place, value = {
        "engine": (np.s_[:30, :100], np.linspace(30_000, 60_000, 100)),
        "dead": ((rng.integers(240, size=300), rng.integers(320, size=300)), rng.choice([0, 65535], 300)),
        "nan": (np.s_[:40], np.nan),
        "no data": (np.s_[:, :130], -9999),
        "sky": (np.s_[:40], np.linspace(1000, 2000, 320)),
    }[fault]
    frame[place] = value
    levels, kept = read_image(frame, "thermal")[..., 0].astype(int), frame == RAW
    assert np.median(levels[kept & (GREY > 190)]) - np.median(levels[kept]) > 100
    if fault == "dead":
        assert np.median(np.abs(levels - read_image(RAW, "thermal")[..., 0])[~kept]) < 10


@pytest.mark.parametrize("deviation", [0.4, 5, 60])
def test_sensor_noise_is_not_stretched_into_people(counter, deviation):
    frame = np.random.default_rng(0).normal(8000, deviation, (256, 320)).round().astype(np.uint16)
    result = counter.count(thermal=frame)
    assert result.pair.thermal.std() < 8
    assert result.count < 0.5


def test_a_fixed_range_is_used_and_reported(counter):
    result = counter.adjusted(thermal_range="7000:9040").count(thermal=RAW)
    assert np.array_equal(result.pair.thermal[..., 0], GREY)
    assert result.as_json()["inputs"]["thermal"]["range"] == [7000, 9040]
    assert counter.camera_settings.thermal_range is None
    assert codes(counter.adjusted(thermal_range=(-5, 40)).count(thermal=GREY).pair) == ["range_unused"]
    with pytest.raises(HeatcountError, match="LOW:HIGH"):
        counter.adjusted(thermal_range="9000:7000")


def test_a_recordings_range_is_steady_when_something_warm_passes():
    empty = np.tile(np.linspace(7000, 7400, 320), (240, 1))
    passing = empty.copy()
    passing[50:80, 50:60] = np.linspace(7900, 8000, 10)
    steady, frames = SteadyRange(), [empty, passing] * 10
    followed = [int(to_eight_bits(frame, steady.at(n / 10, frame))[200, 160]) for n, frame in enumerate(frames)]
    jumping = [int(to_eight_bits(frame, scene_range(frame))[200, 160]) for frame in frames]
    assert np.abs(np.diff(followed)).max() <= 5 < 50 < np.abs(np.diff(jumping)).min()


def test_inputs_that_would_spoil_a_count_are_warned_of():
    palette = cv2.applyColorMap(GREY, cv2.COLORMAP_JET)
    night_camera = np.repeat(SCENE.rgb[..., 1:2], 3, axis=2)
    photo = np.clip(SCENE.rgb + cv2.resize(noise(8, 6), (320, 240)) // 6, 0, 255)
    assert codes(Pair.read(photo, GREY)) == codes(Pair.read(night_camera, palette)) == []
    for rgb in (GREY, palette, RAW, dji(RAW)):
        assert codes(Pair.read(rgb, photo)).count("swapped_inputs") == 1
    assert codes(Pair.read(thermal=np.where(GREY > 80, 255, GREY))) == ["saturated_thermal"]
    assert codes(Pair.read(photo[:180], GREY)) == ["aspect_mismatch"]


def test_a_pickle_or_a_huge_array_is_refused_unread():
    with pytest.raises(HeatcountError, match="not a readable image"):
        read_image(saved(np.array([[{}]]), "NPY"), "thermal")
    with pytest.raises(HeatcountError, match="megapixels"):
        read_image(saved(np.zeros((1, 1)), "NPY").replace(b"(1, 1), }        ", b"(99999, 99999), }"), "thermal")


def test_the_real_cameras_files_give_their_raw_frames(counter, real_data):
    results = {path.stem: counter.count(thermal=path) for path in real_data("sensors").iterdir()}
    assert len(results) == 6
    assert {name for name, result in results.items() if result.pair.rgb is not None} == {"FLIR", "FLIR_AX8"}
    for result in results.values():
        assert (result.pair.readings["thermal"].source, result.warnings) == ("raw", [])
        assert np.abs(np.diff(result.pair.thermal.astype(int), axis=1)).mean() < result.pair.thermal.std() / 3
        assert result.count < 3


def temperature_table(separator, decimal):
    rows = (separator.join(f"{value / 20:.2f}".replace(".", decimal) for value in row) for row in GREY)
    return (f"File:{separator}IR_1.jpg\r\n\r\nFrame 1" + "\r\n".join(separator + row for row in rows)).encode("cp1252")


def test_a_table_of_temperatures_is_a_thermal_image(tmp_path):
    for separator, decimal in (",.", ";,"):
        path = write(tmp_path / "IR_1.csv", temperature_table(separator, decimal))
        assert np.abs(Pair.read(None, path).thermal.astype(int) - Pair.read(None, RAW).thermal).max() <= 1


def test_the_zenmuse_xt_s_keeps_its_raw_frame_in_app4():
    jpeg = with_segments(saved(noise(320, 240), "JPEG", exif=exif(make="DJI")), 0xE4, RAW.tobytes())
    pair = Pair.read(None, with_segments(jpeg, 0xE3, bytes(300)))
    np.testing.assert_array_equal(pair.thermal, Pair.read(None, RAW).thermal)


def test_twelve_bit_colour_fills_the_range():
    deep = saved(SCENE.rgb[..., ::-1].astype(np.uint16) * 16, ".tiff")
    assert np.abs(Pair.read(deep, None).rgb.astype(int) - SCENE.rgb).max() <= 1


def test_zeros_in_the_middle_of_a_jpeg_are_warned_of():
    whole = saved(SCENE.rgb, "JPEG", quality=95)
    middle = len(whole) // 2
    assert "damaged_image" in codes(Pair.read(whole[:middle] + bytes(2000) + whole[middle + 2000 :], None))


def test_flirs_embedded_png_is_ycbcr():
    ycbcr = np.asarray(Image.fromarray(SCENE.rgb).convert("YCbCr"))
    pair = Pair.read(None, flir(RAW.tobytes(), ycbcr, (1, 0, 0), "PNG"))
    assert np.abs(pair.rgb.astype(int) - SCENE.rgb).mean() < 3


def test_names_of_autel_and_hikmicro_cameras_pair_and_a_raw_frame_is_thermal_in_three_channels(cli, tmp_path):
    for name in ("MAX_0001.JPG", "IRX_0001.jpg", "HM20260504101500.VIS.jpeg", "HM20260504101500.jpeg"):
        write(tmp_path / name, saved(SCENE.rgb, "JPEG"))
    write(tmp_path / "IRX_0001.TIFF", saved(RAW, "TIFF"))
    write(tmp_path / "frame.png", saved(np.dstack([RAW] * 3), ".png"))
    assert {(row["rgb"], row["thermal"]) for row in cli.json("count", tmp_path)["results"]} == {
        ("MAX_0001.JPG", "IRX_0001.TIFF"),
        ("HM20260504101500.VIS.jpeg", "HM20260504101500.jpeg"),
        (None, "frame.png"),
    }
