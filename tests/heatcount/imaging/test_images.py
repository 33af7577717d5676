import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from heatcount.errors import ImageError, ImageTooLargeError
from heatcount.imaging.headers import read_header
from tests.support import noise, png_header, read_image, write_image


def encoded(pixels, kind="PNG", **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("name", ["a.png", "Ünï 人.PNG", "a.bmp", "a.tif"])
def test_paths_bytes_and_arrays_agree_and_are_in_rgb_order(tmp_path, name):
    path = write_image(tmp_path / name, noise())
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes()), noise()):
        assert np.array_equal(read_image(source, "rgb"), noise())


def test_grey_alpha_and_other_depths_give_the_same_picture():
    grey = noise(channels=1)
    wanted = np.dstack([grey] * 3)
    with_alpha = np.dstack([wanted, np.full_like(grey, 255)])
    forms = [grey, grey[..., None], with_alpha, encoded(with_alpha), encoded(with_alpha[..., 2:].copy())]
    for form in [*forms, wanted / 255, wanted.astype(np.int64), wanted.astype(np.uint16) * 257]:
        assert np.array_equal(read_image(form, "rgb"), wanted)


@pytest.mark.parametrize("modality", ["rgb", "thermal"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_rotation_is_applied_to_both_modalities(modality, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_image(encoded(np.rot90(noise()), kind, exif=exif), modality), noise())


def test_raw_thermal_is_stretched_not_clipped_and_ignores_bad_pixels():
    ramp = np.tile(np.linspace(0, 1, 200), (100, 1))
    raw = (7000 + 2000 * ramp).astype(np.uint16)
    raw[0, 0] = 65535
    celsius = (5 + 30 * ramp).astype(np.float32)
    celsius[0, 0] = np.nan
    for form in (encoded(raw), encoded(celsius, "TIFF")):
        assert np.abs(read_image(form, "thermal")[1:, :, 0] - 255 * ramp[1:]).max() < 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not a readable image"),
        (encoded(noise(), "JPEG")[:1500], "cut short"),
        (encoded(noise(), "JPEG", progressive=True)[:1500], "cut short"),
        (encoded(noise())[:1500], "cut short"),
        ("no/such.jpg", "no/such.jpg cannot be read"),
        (np.zeros((3, 20, 20), np.uint8), "shape"),
        (np.zeros((0, 20), np.uint8), "no numeric pixels"),
        (np.full((9, 9, 3), -2.0), "values from"),
        (np.full((9, 9, 3), np.nan), "values from"),
        ([[1, 2]], "Pass a path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_images_name_the_cause_and_the_modality(source, cause):
    with pytest.raises(ImageError, match=cause) as raised:
        read_image(source, "rgb")
    assert raised.value.modality == "rgb"


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(ImageTooLargeError, match="80 megapixels"):
        read_image(png_header(side, side), "rgb")


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_a_phones_photo_is_read_upright_and_a_cut_one_is_refused(kind):
    pillow_heif.register_heif_opener()
    photo = np.zeros((64, 96, 3), np.uint8)
    photo[:32, :48, 0] = 200
    exif = Image.Exif()
    exif[274] = 6
    content = encoded(np.rot90(photo), kind, exif=exif.tobytes(), quality=95)
    assert np.abs(read_image(content, "rgb").astype(int) - photo).mean() < 3
    assert read_header(content).upright_size == (96, 64)
    content = encoded(noise(), kind)
    for length in (20, len(content) // 2, len(content) - 20):
        with pytest.raises(ImageError):
            read_image(content[:length], "rgb")
