"""Writes what a release's later versions must still open and provide. Run it with that release installed:

    python -P tests/released/freeze.py tests/released/<commit>

The images are synthetic, and the networks are tiny and have trained for a few steps.
"""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx
import numpy as np
import typer

from heatcount.cli import main

TINY = {"arch_options": {"backbone": "mobilenetv3_small_050", "width": 8}, "pretrained": False}
SHORT = {"batch_size": 2, "crop": 64, "steps": 6, "save_every": 3, "device": "cpu", "learning_rate": 0.01}
PAIR = ["--rgb", "data/test/synthetic0007_RGB.jpg", "--thermal", "data/test/synthetic0007_T.jpg"]
COMMANDS = {
    "count": ["count", *PAIR, "--positions", "--model", "model.onnx"],
    "count DIR": ["count", "data/test", "--model", "model.onnx"],
    "evaluate": ["evaluate", "data", "--model", "model.onnx"],
    "inspect": ["inspect", "data"],
    "split": ["split", "data", "--labeled", "50%"],
    "list": ["list"],
}
EXACT = ["--runtime", "onnxruntime", "--model", "model.onnx"]
COUNT_FOLDER = ["count", "data/train", *EXACT, "--csv", "counts/rows.csv", "--jsonl", "counts/rows.jsonl"]
ADAPT = ["adapt", "data", "--model", "model.safetensors", "--minutes", "0.1", "--out", "adapted"]
TRAIN_ON_FEATURES = [
    *("train", "data", "--arch", "large", "--backbone", "test_vit", "--backbone-weights", "backbone.safetensors"),
    *("--steps", "1", "--batch-size", "2", "--crop", "48", "--device", "cpu", "--out", "on-features"),
    *("--set", "views=1", "--set", "cache_dir=features"),
]
SERVE = ["serve", "--site", "site.yaml", "--state-dir", "state", "--keep-days", "1e6", "--runtime", "onnxruntime"]
SITE = """\
format_version: 1
cameras:
  gate:
    thermal: gate.mp4
    every: 0.5
    frozen_after: 0
    check_obscured: false
    regions: gate.geojson
    alerts:
      - {region: door, above: 1000, for: 10}
webhook: http://127.0.0.1:PORT/hook
history: {seconds_days: 36500, minutes_days: 36500, hours_days: 36500}
"""
KEPT = """data run model.safetensors model.onnx bgr.safetensors bgr.onnx alignment.json grid.yaml benchmark report
stages.yaml staged features adapted counts site.yaml gate.mp4 gate.geojson state"""


def run(*arguments):
    with redirect_stdout(io.StringIO()) as out, suppress(SystemExit):
        main([*arguments, "--json"])
    return json.loads(out.getvalue())


def key_paths(value, prefix=""):
    """Every key of a JSON value, like `inputs.rgb.width`."""
    if isinstance(value, list):
        return {path for each in value for path in key_paths(each, prefix)}
    if isinstance(value, dict):
        return {path for key, each in value.items() for path in {prefix + key, *key_paths(each, f"{prefix}{key}.")}}
    return set()


def flags():
    app = typer.Typer(add_completion=False)
    for command in entry_points(group="heatcount.commands"):
        app.command(command.name)(command.load())
    commands = typer.main.get_command(app).commands
    return {
        name: sorted(flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-")
        for name, command in commands.items()
    }


def routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    return sorted(f"{method} {path}" for path, methods in paths.items() for method in methods)


def write_backbone():
    """Whole numbers over 1024 are the same on every machine, and so are the names of the features that they give."""
    import timm
    from safetensors.numpy import save_file

    weights = {}
    for name, tensor in timm.create_model("test_vit").state_dict().items():
        steps = np.arange(tensor.numel()) * 7919 % 201 - 100
        weights[name] = (steps / 1024).astype(np.float32).reshape(tensor.shape)
    save_file(weights, "backbone.safetensors")


def write_models():
    from heatcount.training.engine.run_folder import RunFolder

    Path("recipe.yaml").write_text(json.dumps(TINY | SHORT))
    train = ["train", "data", "--config", "recipe.yaml", "--labeled", "50%"]
    whole = run(*train, "--out", "whole")
    shutil.copy("whole/model.safetensors", "model.safetensors")
    save = RunFolder.save_state
    with patch.object(RunFolder, "save_state", lambda *given: (save(*given), sys.exit())), suppress(SystemExit):
        main([*train, "--out", "run"])
    return {"train": whole, "export": run("export", "model.safetensors", "--out", "model.onnx")}


def write_bgr_models():
    """Only `convert` writes a channel order, and every network that it reads is too large to keep."""
    from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
    from heatcount.training.models.model import CountingModel

    model = load_checkpoint(Path("model.safetensors"))
    preprocessing = model.metadata.preprocessing.model_copy(update={"channel_order": "bgr"})
    metadata = model.metadata.model_copy(update={"format_version": 2, "preprocessing": preprocessing})
    save_checkpoint(CountingModel(model.network, metadata).eval(), Path("bgr.safetensors"))
    run("export", "bgr.safetensors", "--out", "bgr.onnx")


def write_adaptation():
    from heatcount.adaptation import pipeline

    read_recipe = pipeline.read_recipe
    with patch.object(pipeline, "read_recipe", lambda name: read_recipe(name) | {"steps": 12, "crop": 48, "views": 1}):
        return run(*ADAPT)


def write_stopped_folder_run():
    """Returns the whole run's counts."""
    from heatcount.reporting.row_files import JsonRows

    whole = [row["count"] for row in run("count", "data/train", *EXACT)["results"]]
    add = JsonRows.add
    with patch.object(JsonRows, "add", lambda *given: (add(*given), sys.exit())), suppress(SystemExit):
        main(COUNT_FOLDER)
    return whole


def regions(name):
    geometry = {"type": "Polygon", "coordinates": [[[0, 0], [90, 0], [90, 64], [0, 64], [0, 0]]]}
    properties = {"name": name, "area_m2": 20, "frame_width": 96, "frame_height": 64}
    return {
        "type": "FeatureCollection",
        "features": [{"type": "Feature", "properties": properties, "geometry": geometry}],
    }


def until(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.1)
    raise TimeoutError


@contextmanager
def server():
    with Path("log").open("w") as log:
        settings = {"HEATCOUNT_PORT": "0", "HEATCOUNT_DEMO": "false"}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "heatcount", *SERVE], stderr=log, env=os.environ | settings
        )
    try:
        address = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", Path("log").read_text()))[0]
        hooks = {"response": [lambda answer: answer.status_code == 503 or answer.raise_for_status()]}
        with httpx.Client(base_url=address, timeout=300, trust_env=False, event_hooks=hooks) as client:
            until(lambda: client.get("/readyz").status_code == 200)
            yield client, process
    finally:
        process.terminate()
        process.wait()


def fill_server(client):
    """Returns the addresses whose answers must stay, and the finished evaluation."""

    def finished(answer):
        address = f"/v1/jobs/{answer.json()['id']}"
        until(lambda: client.get(address).json()["status"] == "done")
        return address

    for name, file in (("gate-2", "model.onnx"), ("night", "bgr.onnx")):
        client.post("/v1/models", data={"name": name}, files={"model": (file, Path(file).read_bytes())})
    client.put("/v1/default-model", json={"name": "gate-2"})
    client.put("/v1/cameras/gate/model", json={"name": "night"})

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in Path("data/test").iterdir():
            archive.write(path, f"test/{path.name}")
    upload = ("data.zip", content.getvalue())
    evaluation = finished(client.post("/v1/evaluations", files={"dataset": upload})).replace("jobs", "evaluations")

    set_id = client.post("/v1/sets", json={"name": "gate"}).json()["id"]
    collection = finished(client.post("/v1/collections", data={"set": set_id}, files={"files": upload}))
    frames = [f"/v1/sets/{set_id}/frames/{item['id']}" for item in client.get(f"/v1/sets/{set_id}").json()["items"]]
    revision = client.get(frames[0]).json()["revision"]
    client.put(frames[0], json={"points": [[12.5, 30]], "confirmed": True, "revision": revision})

    layout = {"regions": regions("hall"), "alerts": [{"region": "hall", "above": 0.01}]}
    client.put("/v1/cameras/gate/layout", json=layout)
    until(lambda: client.get("/v1/cameras/gate").json()["alerts"])
    time.sleep(4)
    end = int(time.time()) - 2
    history = f"/v1/cameras/gate/history?start={end - 60}&end={end}&step=1"
    lasting = [evaluation, f"{evaluation}/images", collection, f"/v1/sets/{set_id}", *frames]
    return [*lasting, "/v1/cameras/gate/layout", history, f"{history}&region=hall"], client.get(evaluation).json()


def write_state():
    frames = ["-loop", "1", "-i", PAIR[3], "-t", "1", "-r", "5", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-v", "error", *frames, "gate.mp4"], check=True)
    Path("gate.geojson").write_text(json.dumps(regions("door")))
    # Nothing listens on the bound port, so the alert's message stays undelivered.
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        Path("site.yaml").write_text(SITE.replace("PORT", str(unanswered.getsockname()[1])))
        with server() as (client, _):
            addresses, evaluation = fill_server(client)
            stored = {
                "answers": {address: client.get(address).json() for address in addresses},
                "models": client.get("/v1/models").json(),
                "alerts": client.get("/v1/cameras/gate").json()["alerts"],
                "game": evaluation["result"]["game"],
                "routes": routes(client),
            }
        with server() as (client, process):
            again = [client.post("/v1/evaluations", data={"upload": evaluation["upload"]}) for _ in range(3)]
            process.kill()
    return stored | {"unfinished": [answer.json()["id"] for answer in again]}


def freeze(out, work):
    os.chdir(work)
    run("synth", "data", "--train", "4", "--val", "2", "--test", "2", "--size", "96x64", "--max-people", "6")
    printed = write_models() | {name: run(*arguments) for name, arguments in COMMANDS.items()}
    write_bgr_models()
    state = write_state()
    Path("points.csv").write_text("rgb_x,rgb_y,thermal_x,thermal_y\n10,8,0,0\n82,8,96,0\n10,56,0,64\n")
    printed["align"] = run("align", *PAIR, "--points", "points.csv", "--out", "alignment.json")
    grid = {"datasets": {"synthetic": "data"}, "labeled": ["50%"], "settings": TINY | SHORT}
    Path("grid.yaml").write_text(json.dumps(grid | {"rows": {"labels": {"method": "supervised"}}}, indent=2))
    printed["benchmark"] = run("benchmark", "grid.yaml", "--out", "benchmark")
    run("report", "benchmark", "--out", "whole-report")
    Path("report").mkdir()
    for name in ("results.json", "results.csv"):
        shutil.copy(f"whole-report/{name}", "report")
    Path("stages.yaml").write_text(json.dumps({"stages": {"first": TINY | SHORT | {"data": ["data"]}}}, indent=2))
    run("train", "--config", "stages.yaml", "--out", "staged")
    Path("staged/first/resume.pt").unlink(missing_ok=True)
    write_backbone()
    run(*TRAIN_ON_FEATURES)
    printed["adapt"] = write_adaptation()
    surface = {
        "flags": flags(),
        "json": {name: sorted(key_paths(value)) for name, value in printed.items()},
        "routes": state.pop("routes"),
        "choices": printed["list"],
    }
    values = {
        "checkpoint": run("count", *PAIR, "--model", "model.safetensors")["count"],
        "onnx": run("count", *PAIR, *EXACT)["count"],
        "bgr": run("count", *PAIR, "--model", "bgr.safetensors")["count"],
        "aligned": run("count", *PAIR, *EXACT, "--alignment", "alignment.json")["count"],
        "benchmark": printed["benchmark"],
        "adapt": printed["adapt"],
        "folder": write_stopped_folder_run(),
        "state": state,
    }
    clutter = shutil.ignore_patterns("tensorboard", "*.lock", ".lock", "servers", "report-*", "*-shm")
    out.mkdir()
    for name in KEPT.split():
        if Path(name).is_dir():
            shutil.copytree(name, out / name, ignore=clutter)
        else:
            shutil.copy(name, out / name)
    (out / "values.json").write_text(json.dumps(values, indent=1))
    (out / "surface.json").write_text(json.dumps(surface, indent=1))
    # Relative paths let the tests open a copy anywhere.
    for path in [*out.rglob("*.yaml"), *out.rglob("*.json"), *out.rglob("*.unfinished")]:
        path.write_text(path.read_text().replace(f"{work}/", ""))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        freeze(Path(sys.argv[1]).resolve(), Path(folder).resolve())
