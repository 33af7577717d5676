"""TIFFs as mapping software writes them."""

import io

import numpy as np
import pytest
import tifffile

from heatcount.data.synthetic import synthetic_scene
from heatcount.errors import ImageError
from tests.support import read_image

SCENE = synthetic_scene(np.random.default_rng(0), 160, 120, people=4, night=False)
RAW = 7000 + 8 * SCENE.thermal[..., 0].astype(np.uint16)


def tiff(pixels, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, pixels, **options)
    return content.getvalue()


@pytest.mark.parametrize("band", [RAW, (RAW / 100 - 75).astype(np.float32)], ids=["16-bit", "float"])
@pytest.mark.parametrize(("planes", "axis"), [("contig", 2), ("separate", 0)])
def test_an_orthomosaic_is_read_where_its_alpha_says(band, planes, axis):
    alpha = np.full_like(band, 255)
    alpha[:, :40] = 0
    stored = band.copy()
    stored[:, :40] = np.linspace(band.max(), 1.5 * band.max(), 40)
    options = {"photometric": "minisblack", "extrasamples": ["unassalpha"], "tile": (64, 64), "compression": "zlib"}
    image = read_image(tiff(np.stack([stored, alpha], axis), planarconfig=planes, **options), "thermal")
    assert np.abs(image[:, 40:].astype(int) - read_image(band[:, 40:], "thermal")).mean() < 2
    assert image[:, :39].max() == image[:, :39].min()


@pytest.mark.parametrize("compression", ["zstd", "lzma", "lerc"])
@pytest.mark.parametrize(("pixels", "modality"), [(RAW, "thermal"), (SCENE.rgb, "rgb")], ids=["raw", "colour"])
def test_newer_compressions_give_the_same_pixels(compression, pixels, modality):
    turned = tiff(np.rot90(pixels), compression=compression, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read_image(turned, modality), read_image(pixels, modality))


def test_what_cannot_be_read_is_refused_with_its_cause():
    whole = tiff(RAW, compression="zstd")
    too_high = io.BytesIO(whole)
    with tifffile.TiffFile(too_high) as file:
        file.pages.first.tags["ImageLength"].overwrite(1200)
    for content in (whole[:-500], whole[:1000] + bytes(len(whole) - 1000), too_high.getvalue()):
        with pytest.raises(ImageError, match="cut short or damaged"):
            read_image(content, "thermal")
    multispectral = tiff(np.dstack([RAW] * 6), photometric="minisblack", planarconfig="contig", compression="zstd")
    with pytest.raises(ImageError, match="Export one band"):
        read_image(multispectral, "thermal")
