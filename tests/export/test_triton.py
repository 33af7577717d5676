import onnx
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from heatcount import Counter
from tests.support import QUICK, write


def config_of(model):
    return text_format.Parse((model / "config.pbtxt").read_text(), schema.ModelConfig())


@pytest.mark.slow_except("lite")
@pytest.mark.parametrize("model", ["lite", "base"])
def test_the_config_describes_the_graph_and_a_second_export_adds_a_version(cli, synthetic, tmp_path, model):
    if model == "base":
        model = tmp_path / "run"
        sized = ["--arch", "base", "--set", "augment=mosaic", "--set", "loss=sized", "--set", "person_sizes=[18, 80]"]
        cli.ok("train", synthetic, *QUICK, *sized, "--steps", 1, "--out", model)
        assert Counter(model).metadata.map_names == ("density", "person_size")
    cli.ok("export", model, "--format", "triton", "--max-batch", "6", "--out", tmp_path)
    home = tmp_path / "heatcount"
    config, graph = config_of(home), onnx.load(home / "1" / "model.onnx").graph
    assert (config.name, config.platform, config.max_batch_size) == ("heatcount", "onnxruntime_onnx", 6)
    assert config.HasField("dynamic_batching")
    types = {onnx.TensorProto.UINT8: schema.TYPE_UINT8, onnx.TensorProto.FLOAT: schema.TYPE_FP32}
    for told, actual in zip((*config.input, *config.output), (*graph.input, *graph.output), strict=True):
        tensor = actual.type.tensor_type
        assert (told.name, told.data_type) == (actual.name, types[tensor.elem_type])
        assert [-1, *told.dims] == [axis.dim_value or -1 for axis in tensor.shape.dim]

    report = cli.json("export", model, "--format", "triton", "--fixed-size", "--size", "96x64", "--out", tmp_path)
    assert sorted(path.name for path in home.iterdir()) == ["1", "2", "config.pbtxt"]
    assert (home / "2").stat().st_mode == home.stat().st_mode
    assert Counter(report["path"]).metadata.sizes.largest == (96, 64)
    assert [list(each.dims) for each in config_of(home).input] == [[64, 96, 3]] * 2
    density = onnx.load(report["path"]).graph.output[0].type.tensor_type
    assert list(config_of(home).output[0].dims) == [axis.dim_value for axis in density.shape.dim[1:]] == [1, 8, 12]


@pytest.mark.slow
def test_mistakes_leave_no_folder_for_triton_to_trip_over(cli, tmp_path):
    export = ["export", "lite", "--format", "triton", "--out", tmp_path / "models"]
    for name in ("../up", 'a"b', ""):
        assert "cannot name a Triton model" in cli.error(*export, "--name", name)
    failure = cli.error(*export, "--precision", "fp16", "--tolerance", "0")
    assert f"{tmp_path / 'models' / 'heatcount'} was not written" in failure
    assert list(tmp_path.iterdir()) == []
    assert "is a file" in cli.error(*export[:-1], write(tmp_path / "models", ""))
