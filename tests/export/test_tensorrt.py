"""Real engines, built by TensorRT-RTX, which needs no GPU. Running one does."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest

from heatcount import Counter
from heatcount.bundled import LITE_CHECKPOINT
from heatcount.export.onnx_export import ExportOptions
from heatcount.export.tensorrt_export import EngineOptions, export_tensorrt
from heatcount.inference.hardware import gpu_name
from heatcount.inference.runtimes.plan import read_plan, record_path
from tests.support import noise, write

trt = pytest.importorskip("tensorrt_rtx")
pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
without_gpu = pytest.mark.skipif(gpu_name() is not None, reason="is about a machine with no GPU")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    engine = EngineOptions("tensorrt-rtx", (32, 48), (1024, 800), max_batch=2, timing_cache=folder / "timings")
    return folder / "m.plan", export_tensorrt("lite", folder / "m.plan", ExportOptions(), engine)


@pytest.fixture
def plan(built, tmp_path):
    return shutil.copytree(built[0].parent, tmp_path / "copy") / "m.plan"


def test_an_fp32_plan_is_plain_and_its_record_holds_the_profile(built):
    path, report = built
    content, record = read_plan(path)
    assert content[1:4] == b"trt"
    assert len(content) > 0.9 * LITE_CHECKPOINT.stat().st_size
    assert report["build"]["profile"] == {"min": [1, 48, 32, 3], "opt": [1, 480, 640, 3], "max": [2, 800, 1024, 3]}
    assert (record.metadata.sizes.smallest, record.metadata.sizes.largest) == ((32, 48), (1024, 800))
    assert (record.library_version, record.report["build"]) == (trt.__version__, report["build"])
    assert not report["build"]["timing_cache_read"]


@pytest.mark.slow_except("int8")
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_lower_precisions_build_smaller_plans_and_read_the_timing_cache(cli, built, synthetic, tmp_path, precision):
    options = ["--precision", precision, "--calibration", synthetic, "--timing-cache", built[0].with_name("timings")]
    outcome = cli.ok("export", "lite", "--format", "tensorrt-rtx", *options, "--out", tmp_path / "m.plan")
    report = read_plan(tmp_path / "m.plan")[1].report
    # With Turing among the targets, an INT8 plan is larger than an FP16 one.
    assert report["bytes"] < {"fp16": 0.7, "int8": 1}[precision] * built[1]["bytes"]
    assert {"SM75", "SM86"} <= set(report["build"]["targets"])
    assert report["build"]["timing_cache_read"]
    assert ("UNVERIFIED" in outcome.out) != report["verified"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.plan", "m.plan.json"]


@without_gpu
def test_an_engine_that_cannot_run_is_unverified_and_never_counts_on_the_cpu(cli, built, pair_files):
    path, report = built
    assert (report["verified"], report["passed"], report["checked_with"]) == (False, None, "onnxruntime cpu")
    assert "needs a CUDA device" in cli.error("count", "--rgb", pair_files[0], "--model", path)
    assert "tensorrt on cuda" in cli.error("count", "--rgb", pair_files[0], "--model", path, "--device", "cpu")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"library_version": "1.0.0.21"}, "Rebuild it"),
        ({"sha256": "0"}, "is not the plan that m.plan.json describes"),
        ({"format_version": 2}, "Upgrade heatcount"),
        ({"max_batch": "many"}, "max_batch"),
        ({"metadata": None}, "is damaged"),
    ],
)
def test_a_record_that_does_not_fit_gets_one_message(cli, plan, pair_files, change, message):
    write(record_path(plan), json.dumps(json.loads(record_path(plan).read_text()) | change))
    assert message in cli.error("count", "--rgb", pair_files[0], "--model", plan)


def test_a_record_may_be_saved_on_windows_but_not_left_behind(cli, plan, pair_files):
    wanted = read_plan(plan)
    write(record_path(plan), "\ufeff" + record_path(plan).read_text().replace("\n", "\r\n"))
    assert read_plan(plan) == wanted
    record_path(plan).unlink()
    assert "copy both files" in cli.error("count", "--rgb", pair_files[0], "--model", plan)


def test_mistakes_get_one_message_and_leave_nothing(cli, synthetic, built, tmp_path):
    export = ["export", "--format", "tensorrt-rtx", "--out", tmp_path / "m.plan"]
    assert "must not shrink" in cli.error(*export, "--max-size", "1280x400")
    assert "CPU's form" in cli.error(*export, "--precision", "int8", "--int8-form", "cpu")
    assert "is an exported model" in cli.error(*export, built[0])
    assert "does not end in .plan" in cli.error(*export[:-1], tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(find_spec("tensorrt") is not None, reason="is about a machine without TensorRT")
def test_a_missing_library_names_its_extra(cli, tmp_path):
    assert "heatcount[tensorrt]" in cli.error("export", "lite", "--format", "tensorrt", "--out", tmp_path / "m.plan")


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("library", ["tensorrt", "tensorrt-rtx"])
def test_an_engine_counts_as_its_checkpoint_does(cli, synthetic, pair_files, tmp_path, library, precision):
    pytest.importorskip(library.replace("-", "_"))
    options = ["--precision", precision, "--calibration", synthetic, "--timing-cache", tmp_path / "timings"]
    assert cli.json("export", "lite", "--format", library, *options, "--out", tmp_path / "m.plan")["verified"]
    engine, original = Counter(tmp_path / "m.plan"), Counter(LITE_CHECKPOINT, device="cpu")
    with ThreadPoolExecutor(4) as threads:
        counts = list(threads.map(lambda _: engine.count(*pair_files).count, range(8)))
    assert counts == pytest.approx([original.count(*pair_files).count] * 8, rel=0.1, abs=0.3)
    assert engine.count(noise(5, 3)).density.shape == (1, 1)
    assert engine.count(noise(2000, 100)).density.shape == (13, 250)
    assert engine.runtime.predict(*np.zeros((2, 9, 64, 80, 3), np.uint8)).shape == (9, 1, 8, 10)
