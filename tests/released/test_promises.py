"""The two promises: programs written against a release keep working, and what it stored opens whole.

`freeze.py` wrote each release's folder here, with that release installed. Never edit those files.
"""

import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from safetensors.torch import load_file

from heatcount import Counter
from heatcount.inference.runtimes.plan import read_plan
from tests.released import freeze
from tests.support import COMMAND, serving, wait_for

RELEASE = Path(__file__).with_name("529049b")
SURFACE = json.loads((RELEASE / "surface.json").read_text())
VALUES = json.loads((RELEASE / "values.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the release's files, as the working folder."""
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "stored"))
    return Path.cwd()


def takes_the_same_calls(old, new):
    """Each parameter keeps its name, place and default, and any new one has a default."""
    old, new = old.split(), new.split()
    kept = [parameter for parameter in new if parameter in old or parameter.rstrip("=") in old]
    positional = [parameter.rstrip("=") for parameter in old if parameter[0] not in ":*"]
    return (
        len(kept) == len(old)
        and [parameter.rstrip("=") for parameter in new[: len(positional)]] == positional
        and all(parameter.endswith("=") or parameter[0] == "*" for parameter in new if parameter not in kept)
    )


@pytest.mark.parametrize(
    ("new", "same"),
    [("a b=", True), ("a= b= c= :d=", True), ("a b", False), ("b= a", False), ("a b= :c", False), ("a c= b=", False)],
)
def test_the_check_of_parameters_can_fail(new, same):
    assert takes_the_same_calls("a b=", new) == same


@pytest.mark.parametrize("module", SURFACE["names"])
def test_every_name_imports_and_takes_the_same_arguments(module):
    for name, old in SURFACE["names"][module].items():
        owner, _, member = name.partition(".")
        value = getattr(import_module(module), owner)
        if member and not hasattr(value, member) and owner == "JobStore":
            value = import_module("heatcount.serve.jobs.database").JobDatabase
        if member:
            value = getattr(value, member)
            value = getattr(value, "__func__", value)
        if old:
            assert takes_the_same_calls(old, freeze.parameters(value)), name


def test_an_old_path_is_the_same_module_in_a_fresh_process():
    program = (
        "import heatcount.runtimes.onnx, heatcount.tiling as old, heatcount.inference.tiling as new, sys;"
        "from heatcount.images import *; from heatcount.training import settings; resize, read_image;"
        "assert old is new and heatcount.runtimes.onnx is sys.modules['heatcount.inference.runtimes.onnx']"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_commands_flags_routes_and_choices_remain(cli, stored):
    flags = freeze.flags()
    assert {command: sorted(set(old) & set(flags[command])) for command, old in SURFACE["flags"].items()} == SURFACE[
        "flags"
    ]
    assert set(SURFACE["routes"]) <= set(freeze.routes(freeze.server_app(stored / "new-state")))
    choices = cli.json("list")
    assert all(set(old) <= set(choices[kind]) for kind, old in SURFACE["choices"].items())


@pytest.mark.parametrize("command", freeze.COMMANDS)
def test_json_keeps_its_keys(cli, stored, command):
    assert set(SURFACE["json"][command]) <= freeze.key_paths(cli.json(*freeze.COMMANDS[command]))


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("checkpoint", ["--model", "model.safetensors"]),
        ("onnx", ["--model", "model.onnx", "--runtime", "onnxruntime"]),
        ("onnx", ["--model", "model.onnx", "--runtime", "openvino"]),
        ("aligned", ["--model", "model.onnx", "--alignment", "alignment.json"]),
    ],
)
def test_models_and_the_alignment_count_as_they_did(cli, stored, value, options):
    assert cli.json("count", *freeze.PAIR, *options)["count"] == pytest.approx(VALUES[value], rel=1e-4)


def test_the_plan_opens_with_its_record(stored):
    plan, record = read_plan(stored / "model.plan")
    assert (len(plan), record.library) == (record.report["bytes"], "tensorrt-rtx")
    assert record.metadata.options == Counter("model.onnx").metadata.options


@pytest.mark.cuda
def test_the_plan_counts_as_its_graph_did(cli, stored):
    assert cli.json("count", *freeze.PAIR, "--model", "model.plan")["count"] == pytest.approx(VALUES["onnx"], rel=1e-3)


def test_a_stopped_run_resumes_to_the_model_that_the_release_trained(cli, stored):
    outcome = cli.ok("train", "--out", "run", "--resume", "--json")
    assert "Resuming after step 3 of 6" in outcome.err
    assert set(SURFACE["json"]["train"]) <= freeze.key_paths(json.loads(outcome.out))
    resumed, whole = load_file("run/model.safetensors"), load_file("model.safetensors")
    assert resumed["logit.weight"].flatten().tolist() == pytest.approx(
        whole["logit.weight"].flatten().tolist(), abs=1e-3
    )


def test_a_grid_finds_its_finished_cell(cli, stored):
    outcome = cli.ok("benchmark", "grid.yaml", "--out", "benchmark", "--json")
    assert "Cell 1" not in outcome.err
    (old,), (new,) = VALUES["benchmark"]["results"], json.loads(outcome.out)["results"]
    assert {key: new[key] for key in old} == old


def test_a_state_folder_keeps_its_finished_job_and_runs_its_queued_one(stored):
    command = [*COMMAND, "serve", "--model", "default=model.onnx", "--state-dir", "state", "--keep-days", "1e6"]
    old = VALUES["jobs"]["done"]
    with serving(command, stored / "log", cwd=stored) as client:
        queued = f"/v1/evaluations/{VALUES['jobs']['queued']}"
        wait_for(lambda: client.get(queued).json()["finished"], client.process)
        job = client.get(f"/v1/evaluations/{old['id']}").json()
        job["result"] = {key: job["result"][key] for key in old["result"]}
        assert {key: job[key] for key in old} == old
        assert client.get(f"/v1/evaluations/{old['id']}/images").json() == VALUES["jobs"]["rows"]
        assert client.get(queued).json()["result"]["game"] == pytest.approx(old["result"]["game"], rel=1e-4)
