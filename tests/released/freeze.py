"""Writes what a release's later versions must still open and provide. Run it with that release installed:

    python -P tests/released/freeze.py tests/released/<commit>

The images are synthetic, and the network is tiny and has trained for a few steps.
"""

import inspect
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import redirect_stdout, suppress
from importlib import import_module
from importlib.metadata import entry_points
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from fastapi.testclient import TestClient

import heatcount
from heatcount.cli import main
from heatcount.serve.api import build_api
from heatcount.serve.service import Service
from heatcount.serve.settings import EvaluationSettings
from heatcount.training.run_folder import RunFolder

TINY = {"arch_options": {"backbone": "mobilenetv3_small_050", "width": 8}, "pretrained": False}
SHORT = {"batch_size": 2, "crop": 64, "steps": 6, "save_every": 3, "device": "cpu", "learning_rate": 0.01}
PAIR = ["--rgb", "data/test/synthetic0007_RGB.jpg", "--thermal", "data/test/synthetic0007_T.jpg"]
COMMANDS = {
    "count": ["count", *PAIR, "--positions"],
    "count DIR": ["count", "data/test"],
    "evaluate": ["evaluate", "data"],
    "inspect": ["inspect", "data"],
    "split": ["split", "data", "--labeled", "50%"],
    "list": ["list"],
}


def run(*arguments):
    with redirect_stdout(StringIO()) as out, suppress(SystemExit):
        main([*arguments, "--json"])
    return json.loads(out.getvalue())


def key_paths(value, prefix=""):
    """Every key of a JSON value, like `inputs.rgb.width`."""
    if isinstance(value, list):
        return {path for each in value for path in key_paths(each, prefix)}
    if isinstance(value, dict):
        return {path for key, each in value.items() for path in {prefix + key, *key_paths(each, f"{prefix}{key}.")}}
    return set()


def parameters(function):
    """As in a `def`, without types and values: `a b= *rest c=`."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return ""
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ":"}
    return " ".join(
        marks.get(each.kind.name, "") + each.name + ("" if each.default is each.empty else "=") for each in found
    )


def names_in(module):
    """Those that it defines or exports, with the parameters of functions and the members of classes."""
    source = inspect.getsource(module)
    names = {}
    for name in sorted({*vars(module), *getattr(module, "__all__", ())}):
        value = getattr(module, name)
        is_own = getattr(value, "__module__", None) == module.__name__ or f"\n{name}" in source
        exported = name in getattr(module, "__all__", ()) or f"as {name}\n" in source.replace("import numpy as", "")
        if name.startswith("_") or inspect.ismodule(value) or not (is_own or exported or f" {name} =" in source):
            continue
        names[name] = parameters(value) if inspect.isfunction(value) or inspect.isclass(value) else ""
        for member, attribute in vars(value).items() if inspect.isclass(value) and is_own else ():
            if not member.startswith(("_", "model_")):
                function = getattr(attribute, "__func__", attribute)
                names[f"{name}.{member}"] = parameters(function) if inspect.isfunction(function) else ""
    return names


def flags():
    app = typer.Typer(add_completion=False)
    for command in entry_points(group="heatcount.commands"):
        app.command(command.name)(command.load())
    commands = typer.main.get_command(app).commands
    return {
        name: sorted(flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-")
        for name, command in commands.items()
    }


def server_app(state):
    service = Service({"default": heatcount.Counter("model.onnx", runtime="onnxruntime")})
    service.open_evaluations(EvaluationSettings(Path(state), keep_days=10**6))
    return build_api(service)


def routes(app):
    return sorted(f"{method} {path}" for path, methods in app.openapi()["paths"].items() for method in methods)


def write_models():
    Path("recipe.yaml").write_text(json.dumps(TINY | SHORT))
    train = ["train", "data", "--config", "recipe.yaml", "--labeled", "50%"]
    whole = run(*train, "--out", "whole")
    shutil.copy("whole/model.safetensors", "model.safetensors")
    save = RunFolder.save_state
    RunFolder.save_state = lambda folder, state: (save(folder, state), sys.exit())
    with suppress(SystemExit):
        main([*train, "--out", "run"])
    RunFolder.save_state = save
    exported = run("export", "model.safetensors", "--out", "model.onnx")
    plan = ["--format", "tensorrt-rtx", "--size", "96x64", "--max-size", "96x64", "--max-batch", "1"]
    subprocess.run(
        [sys.executable, "-P", "-m", "heatcount", "export", "model.safetensors", *plan, "--out", "model.plan"]
    )
    return {"train": whole, "export": exported}


def write_jobs():
    with zipfile.ZipFile("data.zip", "w") as archive:
        for path in Path("data/test").iterdir():
            archive.write(path, f"test/{path.name}")
    with TestClient(server_app("state")) as client:
        job = client.post("/v1/evaluations", files={"dataset": ("data.zip", Path("data.zip").read_bytes())}).json()
        while job["status"] != "done":
            time.sleep(0.1)
            job = client.get(f"/v1/evaluations/{job['id']}").json()
        rows = client.get(f"/v1/evaluations/{job['id']}/images").json()
    # Without its lifespan the server starts no job.
    queued = TestClient(server_app("state")).post("/v1/evaluations", data={"upload": job["upload"]}).json()
    return {"done": job, "rows": rows, "queued": queued["id"]}


def freeze(out, work):
    os.chdir(work)
    run("synth", "data", "--train", "4", "--val", "2", "--test", "2", "--size", "96x64", "--max-people", "6")
    printed = write_models() | {name: run(*arguments) for name, arguments in COMMANDS.items()}
    Path("points.csv").write_text("rgb_x,rgb_y,thermal_x,thermal_y\n10,8,0,0\n82,8,96,0\n10,56,0,64\n")
    printed["align"] = run("align", *PAIR, "--points", "points.csv", "--out", "alignment.json")
    grid = {"datasets": {"synthetic": "data"}, "labeled": ["50%"], "settings": TINY | SHORT}
    Path("grid.yaml").write_text(json.dumps(grid | {"rows": {"labels": {"method": "supervised"}}}, indent=2))
    printed["benchmark"] = run("benchmark", "grid.yaml", "--out", "benchmark")
    exact = ["--runtime", "onnxruntime", "--model", "model.onnx"]
    values = {
        "checkpoint": run("count", *PAIR, "--model", "model.safetensors")["count"],
        "onnx": run("count", *PAIR, *exact)["count"],
        "aligned": run("count", *PAIR, *exact, "--alignment", "alignment.json")["count"],
        "benchmark": printed["benchmark"],
        "jobs": write_jobs(),
    }
    modules = [each.name for each in pkgutil.walk_packages(heatcount.__path__, "heatcount.")]
    names = {}
    for name in ["heatcount", *modules]:
        if name != "heatcount.__main__":
            names[name] = names_in(import_module(name))
    surface = {
        "flags": flags(),
        "json": {name: sorted(key_paths(value)) for name, value in printed.items()},
        "routes": routes(server_app("scratch")),
        "choices": printed["list"],
        "names": names,
    }
    clutter = shutil.ignore_patterns("tensorboard", "*.lock", ".lock", "servers", "report-*")
    for name in ("data", "run", "state", "benchmark"):
        shutil.copytree(name, out / name, ignore=clutter)
    for name in ("model.safetensors", "model.onnx", "model.plan", "model.plan.json", "alignment.json", "grid.yaml"):
        shutil.copy(name, out / name)
    for path in [*out.rglob("settings.yaml"), *out.rglob("result.json")]:
        path.write_text(path.read_text().replace(f"{work}/", ""))
    (out / "values.json").write_text(json.dumps(values, indent=1))
    (out / "surface.json").write_text(json.dumps(surface, indent=1))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        freeze(Path(sys.argv[1]).resolve(), Path(folder).resolve())
