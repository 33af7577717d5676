import copy
import multiprocessing
import pickle
import shutil
import time

import cv2
import numpy as np
import pytest
from PIL import Image

from heatcount import Counter, HeatcountError
from heatcount.imaging.file_formats import decode_stored
from heatcount.inference import prediction
from tests.support import ROOT, TINY_MODEL, noise, polygons, read_image, record, write, write_image
from tests.test_docs import examples

LEFT = [[0, 0], [64, 0], [64, 96], [0, 96]]


@pytest.fixture(scope="module")
def counter():
    return Counter("lite", runtime="onnxruntime")


@pytest.fixture(scope="module")
def files(synthetic):
    return sorted((synthetic / "test").glob("*_RGB.jpg")), sorted((synthetic / "test").glob("*_T.jpg"))


@pytest.fixture(scope="module")
def arrays(files):
    return [np.stack([read_image(path, "rgb") for path in paths]) for paths in files]


@pytest.fixture(scope="module")
def one_by_one(counter, files):
    counts = [counter.count(rgb, thermal).count for rgb, thermal in zip(*files, strict=True)]
    assert len(set(counts)) == 4
    return counts


def counts(results):
    return [result.count for result in results]


def test_lists_batches_folders_and_videos_count_as_single_pairs_do(counter, files, arrays, one_by_one, tmp_path):
    for paths, name in zip(files, ("day", "night"), strict=True):
        for number, path in enumerate(paths):
            write(tmp_path / name / f"{number}.jpg", path.read_bytes())
    videos = [record(tmp_path / f"{index}.avi", frames, 2) for index, frames in enumerate(arrays)]
    for given in (files, arrays, [files[0][0].parent], [tmp_path / "day", tmp_path / "night"], videos):
        assert counts(counter.count_many(*given)) == one_by_one
    assert [result.seconds for result in counter.count_many(*videos, every=1)] == [0, 1]
    assert [result.name for result in counter.count_many(*files)] == [str(path) for path in files[1]]


def test_one_image_is_not_taken_for_a_batch_of_its_rows(counter, arrays):
    assert len(counts(counter.count_many(arrays[0][0]))) == 1
    assert len(counts(counter.count_many(thermal=arrays[1][..., 0]))) == 4


def test_images_are_read_only_as_results_are_asked_for(counter):
    frames = iter([noise()] * 5)
    next(counter.count_many(frames))
    assert len(list(frames)) == 4


def test_half_a_pair_and_an_unread_file_in_a_folder_are_warned_of(counter, tmp_path):
    for name in ("1_RGB.png", "1_T.png", "2_T.png"):
        write_image(tmp_path / name)
    write(tmp_path / "3.dng", "raw")
    with pytest.warns(UserWarning, match="Not used: 3.dng"):
        results = list(counter.count_many(tmp_path))
    assert ["unpaired" in [warning.code for warning in result.warnings] for result in results] == [False, True]


def test_mistakes_in_a_series_name_their_cause(counter, tmp_path):
    for given, message in [
        ((), "no images"),
        (([noise()], [noise()] * 2), "1 rgb and 2 thermal"),
        ((iter([noise()]), iter([noise()] * 2)), "ended after 1"),
        (([noise(), b"junk"],), "Scene 1: The rgb image is not a readable"),
        ((tmp_path,), "holds no image"),
        ((tmp_path, [noise()]), "only with another folder"),
        ((tmp_path / "gone.mp4",), "does not exist"),
    ]:
        with pytest.raises(HeatcountError, match=message):
            list(counter.count_many(*given))


class SlowGpu:
    """Gives each cell its first pixel's red value."""

    description = "stand-in cuda"

    def __init__(self, metadata):
        self.metadata = metadata
        self.batches = []

    def predict(self, rgb, thermal):
        self.batches.append(len(rgb))
        time.sleep(0.05)
        return rgb[:, None, ::8, ::8, 0].astype(np.float32)


def test_a_gpu_gets_batches_and_results_keep_their_order_though_the_buffer_is_reused(counter):
    def frames():
        buffer = np.zeros((8, 8, 3), np.uint8)
        for level in range(30):
            buffer[...] = level
            yield buffer

    gpu = SlowGpu(counter.metadata)
    assert counts(Counter(gpu).count_many(frames())) == list(range(30))
    assert 1 < max(gpu.batches) <= 8


class PeopleByBrightness(SlowGpu):
    """Finds one person, whose size is the first pixel's value."""

    description = "stand-in cpu"

    def predict(self, rgb, thermal):
        maps = np.zeros((1, 2, rgb.shape[1] // 8, rgb.shape[2] // 8), np.float32)
        maps[0, :, 0, 0] = 1, float(rgb[0, 0, 0, 0]) * rgb.shape[2] / 320
        return maps


def test_a_video_keeps_one_scale(counter, tmp_path):
    preprocessing = counter.metadata.preprocessing.model_copy(update={"person_sizes": (20, 100)})
    metadata = counter.metadata.model_copy(update={"preprocessing": preprocessing, "rounds_people": False})
    choosing = Counter(PeopleByBrightness(metadata))
    frames = [np.full((240, 320, 3), size, np.uint8) for size in (10, 10, 10, 50, 10)]
    assert [result.scale for result in choosing.count_many(frames)] == [2, 2, 2, 1, 2]
    assert [result.scale for result in choosing.count_many(record(tmp_path / "a.avi", frames, 5))] == [2] * 5


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16", "I;16B", "F"])
def test_a_pil_image_counts_as_its_file_does(counter, files, tmp_path, mode):
    image = Image.open(files[1][0])
    if mode.startswith("I;16"):
        raw = np.asarray(image.convert("L")).astype(np.uint16) * 8 + 7000
        image = Image.fromarray(raw.astype(">u2" if mode.endswith("B") else "<u2"))
    path = tmp_path / ("image.png" if mode in ("LA", "P", "1") else "image.tiff")
    (image if image.mode == mode else image.convert(mode)).save(path)
    assert Image.open(path).mode == mode
    assert counter.count(thermal=Image.open(path)).count == counter.count(thermal=path).count


def test_a_pil_image_is_turned_upright(counter, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    path = write_image(tmp_path / "sideways.png", exif=exif)
    assert np.array_equal(counter.count(Image.open(path)).pair.rgb, np.rot90(noise(), -1))


def test_bgr_is_the_order_of_arrays_and_of_nothing_else(counter, files, arrays, one_by_one):
    opencv = Counter("lite", runtime="onnxruntime", bgr=True).adjusted(max_side=640)
    frames = [[cv2.imread(str(path)) for path in paths] for paths in files]
    assert counts(opencv.count_many(*frames)) == one_by_one
    assert counts(counter.count_many(*frames)) != one_by_one
    assert opencv.count(files[0][0], Image.open(files[1][0])).count == one_by_one[0]
    deep = frames[0][0].astype(np.uint16) * 257
    assert np.array_equal(opencv.count(deep).pair.rgb, arrays[0][0])


def test_the_docs_loops_run(synthetic, arrays, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(synthetic / "test", "scenes/test")
    record(tmp_path / "visible.avi", arrays[0], 2).rename("visible.mp4")
    for _, code, _ in examples(ROOT / "docs/api.md")[1:]:
        exec(code, {})
    assert len(capsys.readouterr().out.splitlines()) == 4
    assert cv2.imread("latest.jpg").shape == (96, 128, 3)


def test_a_result_outlasts_the_callers_buffers(counter, arrays):
    rgb = arrays[0][0].copy()
    thermal = arrays[1][0].copy()
    result = counter.count(rgb, thermal)
    before = result.overlay(), result.plot(on="rgb")
    rgb[...] = thermal[...] = 0
    assert np.array_equal(before, (result.overlay(), result.plot(on="rgb")))


def test_a_region_may_be_a_named_array(counter, files):
    wanted = counter.count(files[0][0], regions=polygons(type=LEFT)).regions
    for corners in (LEFT, np.array(LEFT, np.float32), np.array(LEFT, np.int32)[:, None]):
        assert counter.count(files[0][0], regions={"type": corners}).regions == wanted
    assert next(counter.count_many(files[0], regions={"type": LEFT})).regions == wanted
    with pytest.raises(HeatcountError, match="'gate' is not an array of corners"):
        counter.count(files[0][0], regions={"gate": [0, 0, 64, 96]})


def test_the_plot_rings_each_point_and_is_what_a_notebook_shows(counter, files):
    result = counter.count(files[0][0], files[1][0])
    plot = result.plot()
    is_green = (plot[..., 1] > 200) & (plot[..., 0] < 40) & (plot != result.overlay()).any(axis=2)
    above_caption = result.points[result.points[:, 1] < 70].astype(int)
    assert len(above_caption)
    for x, y in above_caption:
        assert is_green[max(0, y - 4) : y + 5, max(0, x - 4) : x + 5].any()
    assert np.array_equal(result.plot(bgr=True), plot[..., ::-1])
    assert np.array_equal(decode_stored(result._repr_png_(), "").pixels, plot)


def test_a_pickled_counter_keeps_its_model_and_settings(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TINY_MODEL, "mine.onnx")
    counter = Counter("mine.onnx", runtime="onnxruntime", bgr=True, rotate=90)
    pickled = pickle.dumps(counter)
    monkeypatch.chdir(files[0][0].parent)
    result = pickle.loads(pickle.dumps(pickle.loads(pickled).count(noise())))
    assert np.array_equal(result.density, counter.count(noise()).density)
    assert pickle.loads(pickled).runtime is pickle.loads(pickled).runtime
    assert copy.copy(counter).runtime is counter.runtime


def test_a_pickled_counter_refuses_a_model_that_has_changed(tmp_path):
    model = write(tmp_path / "mine.onnx", TINY_MODEL.read_bytes())
    pickled = pickle.dumps(Counter(model, runtime="onnxruntime"))
    model.write_bytes(b"retrained")
    with pytest.raises(HeatcountError, match="not the model that this counter was made with"):
        pickle.loads(pickled).count(noise())


def test_a_counter_counts_in_another_process(counter, files, one_by_one):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert counts(pool.starmap(counter.count, zip(*files, strict=True))) == one_by_one


def test_resizing_is_not_timed_as_the_network(counter, monkeypatch):
    now = [0.0]

    def slowly_resized(pair, scale):
        now[0] += 1
        return pair

    monkeypatch.setattr("heatcount.inference.counter.perf_counter", lambda: now[0])
    monkeypatch.setattr(prediction, "perf_counter", lambda: now[0])
    monkeypatch.setattr("heatcount.imaging.pair.Pair.scaled", slowly_resized)
    assert counter.count(noise()).timings_ms == {"decode": 0, "preprocess": 1000, "network": 0, "postprocess": 0}
