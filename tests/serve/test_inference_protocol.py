import base64
import gzip
import io
import json

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from heatcount import Counter
from heatcount.inference.runtimes.interface import RunError
from heatcount.serve.api import build_api
from heatcount.serve.service import Service
from tests.support import assert_problem

INFER = "/v2/models/default/infer"


@pytest.fixture(scope="module")
def triton(client):
    with InferenceServerClient(client.base_url.netloc.decode()) as stock:
        yield stock


@pytest.fixture(scope="module")
def pixels(files):
    return {name: np.asarray(Image.open(io.BytesIO(content)).convert("RGB")) for name, content in files.items()}


def inputs(binary=True, **arrays):
    return [
        InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, binary)
        for name, array in arrays.items()
    ]


def test_health_and_metadata(triton):
    assert triton.is_server_live() and triton.is_server_ready() and triton.is_model_ready("mine", "1")
    assert not triton.is_model_ready("other") and not triton.is_model_ready("default", "2")
    assert "binary_tensor_data" in triton.get_server_metadata()["extensions"]
    assert triton.get_model_metadata("default")["inputs"][1] == {
        "name": "thermal",
        "datatype": "UINT8",
        "shape": [-1, -1, -1, 3],
    }


@pytest.mark.parametrize(("binary", "compression"), [(True, None), (False, None), (True, "gzip"), (False, "deflate")])
def test_the_stock_client_gets_the_count_of_the_route_and_the_command(
    triton, client, cli, pair_files, files, pixels, binary, compression
):
    sent = inputs(binary, **{name: np.stack([image, image[:, ::-1]]) for name, image in pixels.items()})
    outputs = None if binary else [InferRequestedOutput("count", False), InferRequestedOutput("density", True)]
    result = triton.infer("default", sent, outputs=outputs, request_id="7", request_compression_algorithm=compression)
    (count,), (mirrored,) = result.as_numpy("count")
    assert count == pytest.approx(client.post("/v1/count", files=files).json()["count"], rel=1e-6)
    assert count == pytest.approx(
        cli.json("count", "--rgb", pair_files[0], "--thermal", pair_files[1])["count"], rel=1e-6
    )
    densities = result.as_numpy("density")
    assert densities.shape == (2, 1, 12, 16)
    assert densities[1].sum() == pytest.approx(mirrored, rel=1e-5)
    assert not np.allclose(*densities)
    assert result.get_response()["id"] == "7"


def test_files_and_raw_frames_are_inputs_too(triton, client, files, pixels):
    expected = Counter().count(thermal=files["thermal"]).count
    result = triton.infer("default", inputs(thermal=np.array([files["thermal"]], object)))
    assert result.as_numpy("count").item() == pytest.approx(expected, rel=1e-6)
    tensor = {
        "name": "thermal",
        "shape": [1],
        "datatype": "BYTES",
        "data": [base64.b64encode(files["thermal"]).decode()],
    }
    answer = client.post(INFER, json={"inputs": [tensor], "outputs": [{"name": "count"}]}).json()
    assert answer["outputs"][0]["data"] == pytest.approx([expected], rel=1e-6)
    raw = 7000 + pixels["thermal"][..., :1].astype(np.uint16) * 8
    result = triton.infer("default", inputs(thermal=raw[None]))
    assert result.as_numpy("count").item() == pytest.approx(Counter().count(thermal=raw).count, rel=1e-6)


def test_a_cameras_settings_are_parameters_and_others_are_refused(triton, pixels):
    raw = 7000 + pixels["thermal"][..., :1].astype(np.uint16) * 8
    sent = inputs(thermal=raw[None])
    settings = {"thermal_range": "7000:12000", "rotate": 90, "max_side": 96}
    count = triton.infer("default", sent, parameters=settings, priority=1, timeout=10**9).as_numpy("count").item()
    assert count == pytest.approx(Counter(**settings).count(thermal=raw).count, rel=1e-6)
    assert count != triton.infer("default", sent).as_numpy("count").item()
    for parameters, cause in [
        ({"thermal_rnage": "0:40"}, "thermal_rnage: there is no such setting"),
        ({"thermal_range": "hot"}, "'thermal_range': The thermal range hot is not LOW:HIGH"),
        ({"alignment": "alignment.json"}, "'alignment'"),
    ]:
        with pytest.raises(InferenceServerException, match=cause):
            triton.infer("default", sent, parameters=parameters)


def test_a_scale_that_the_model_refuses_is_the_clients_mistake_and_a_failed_run_the_servers(files):
    class Failing:
        metadata = Counter("lite").metadata
        description = "stand-in cpu"

        def predict(self, rgb, thermal):
            raise RunError("The device has gone.")

    preprocessing = Failing.metadata.preprocessing.model_copy(update={"person_sizes": (20, 100)})
    Failing.metadata = Failing.metadata.model_copy(update={"preprocessing": preprocessing})
    with TestClient(build_api(Service({"default": Counter(Failing())}))) as server:
        assert "cannot be used" in assert_problem(server.post("/v1/count", files=files, data={"scale": 1000}), 422)
        assert "has gone" in assert_problem(server.post("/v1/count", files=files), 500)


def test_a_batchs_warnings_and_errors_name_their_item(triton, files, pixels):
    frames = np.stack([pixels["thermal"], 0 * pixels["thermal"]])
    parameters = triton.infer("default", inputs(thermal=frames)).get_response()["parameters"]
    assert parameters["warnings"] == parameters["warnings.1"] == "blank_thermal"
    assert "warnings.0" not in parameters
    with pytest.raises(InferenceServerException, match="Item 1 of the batch: The rgb image is not a readable"):
        triton.infer("default", inputs(rgb=np.array([files["rgb"], b"text"], object)))


def test_the_interval_is_an_output_of_a_model_that_has_one(triton, client, files):
    sent = inputs(rgb=np.array([files["rgb"]] * 2, object))
    wanted = client.post("/v1/count", files={"rgb": files["rgb"]}).json()["interval"]
    assert triton.infer("default", sent).as_numpy("interval") == pytest.approx(np.array([wanted] * 2), rel=1e-6)
    outputs = {name: triton.get_model_metadata(name)["outputs"] for name in ("default", "mine")}
    assert outputs["default"] == [*outputs["mine"], {"name": "interval", "datatype": "FP32", "shape": [-1, 2]}]
    with pytest.raises(InferenceServerException, match="'mine' has no interval"):
        triton.infer("mine", sent, outputs=[InferRequestedOutput("interval")])


def test_the_stock_client_can_read_errors(triton, pixels):
    with pytest.raises(InferenceServerException, match="default, mine"):
        triton.infer("other", inputs(rgb=pixels["rgb"][None]))
    with pytest.raises(InferenceServerException, match="batch, height, width, 3"):
        triton.infer("default", inputs(rgb=pixels["rgb"].transpose(2, 0, 1)[None]))
    with pytest.raises(InferenceServerException, match="different batch sizes"):
        triton.infer("default", inputs(rgb=pixels["rgb"][None], thermal=np.stack([pixels["rgb"]] * 2)))
    with pytest.raises(InferenceServerException, match="not a readable image"):
        triton.infer("default", inputs(rgb=np.array([b"text"], object)))


@pytest.mark.parametrize(
    ("changed", "tail", "cause"),
    [
        ({"data": [1, 2, 300]}, b"", "0 to 255"),
        ({"data": [1, 2, 0.5]}, b"", "whole numbers"),
        ({"data": [1, 2]}, b"", "size 2"),
        ({"data": [1, {}, 3]}, b"", "not UINT8"),
        ({}, b"", "needs either"),
        ({"data": [1, 2, 3]}, b"x", "belong to no input"),
        ({"parameters": {"binary_data_size": 3}}, b"xx", "needs either"),
        ({"parameters": {"binary_data_size": 3}, "shape": [1, 10**6, 10**6, 3]}, b"xxx", "size 3"),
        ({"parameters": {"binary_data_size": 5}, "shape": [1], "datatype": "BYTES"}, b"\xff\0\0\0x", "cut short"),
        ({"data": [1, 2, 3], "name": "depth"}, b"", "inputs.0.name"),
    ],
)
def test_a_bad_tensor_is_explained(client, changed, tail, cause):
    head = json.dumps({"inputs": [{"name": "rgb", "shape": [1, 1, 1, 3], "datatype": "UINT8"} | changed]}).encode()
    answer = client.post(INFER, content=head + tail, headers={"inference-header-content-length": str(len(head))})
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_a_body_is_limited_after_it_is_inflated(client):
    answer = client.post(INFER, content=gzip.compress(bytes(2_000_000)), headers={"content-encoding": "gzip"})
    assert (answer.status_code, list(answer.json())) == (413, ["error"])
