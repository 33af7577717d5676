"""Whatever is wrong with a file, the error is one that the server answers with a 4xx."""

import io

import numpy as np
import pytest

from heatcount import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.serve.jobs.archives import unpack
from tests.heatcount.imaging.test_field_files import RAW, SCENE, dji, exif, flir, saved
from tests.support import write, zipped

SMALL = RAW[:24, :32].copy()
FILES = {
    "jpeg": saved(SCENE.rgb[:24, :32], "JPEG", exif=exif(orientation=6, make="DJI")),
    "png": saved(SMALL, "PNG", exif=exif(orientation=6)),
    "tiff": saved(SMALL.astype(np.float32), "TIFF"),
    "bmp": saved(SCENE.rgb[:24, :32], "BMP"),
    "webp": saved(SCENE.rgb[:24, :32], "WEBP"),
    "npy": saved(SMALL / 100, "NPY"),
    "flir": flir(saved(RAW, "PNG"), SCENE.rgb),
    "dji": dji(RAW),
}


def damaged(content, times):
    rng = np.random.default_rng(0)
    yield from (content[:length] for length in range(24))
    for turn in range(times):
        changed = np.frombuffer(content, np.uint8).copy()
        places = rng.integers(min(len(changed), 260 if turn % 2 else len(changed)), size=rng.integers(1, 4))
        changed[places] = rng.choice([0, 255, rng.integers(256)], len(places))
        yield changed[: None if turn % 5 else places[0]].tobytes()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_image_is_read_or_refused(kind):
    refused = 0
    for content in damaged(FILES[kind], 300):
        try:
            assert Pair.read(thermal=content).frame.shape[2] == 3
        except HeatcountError:
            refused += 1
    assert refused >= 60


def test_a_damaged_zip_is_unpacked_or_refused(tmp_path):
    write(tmp_path / "in" / "a" / "1_GT.json", '{"points": []}')
    refused = 0
    for number, content in enumerate(damaged(zipped(tmp_path / "in"), 600)):
        (folder := tmp_path / str(number)).mkdir()
        with write(tmp_path / "upload.zip", content).open("rb") as file:
            try:
                unpack(io.BytesIO(content) if number % 2 else file, folder, 10)
            except HeatcountError:
                refused += 1
    assert refused >= 120
