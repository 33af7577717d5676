"""Fresh environments, made from the committed files. These need the package index."""

import json
import re
import subprocess
import sys

import pytest

import heatcount
from tests.support import ROOT, serving

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_counts_with_no_torch_and_no_download(source, clone, tmp_path, pair_files):
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
        (package,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    run(programs / "pip", "install", "--no-compile", "--constraint", clone / "constraints.txt", package)
    clone.rename(tmp_path / "gone")
    (home := tmp_path / "home").mkdir()
    away = {"cwd": home, "env": {"HOME": str(home), "HF_HUB_OFFLINE": "1"}}

    rgb, thermal = pair_files
    result = json.loads(run(programs / "heatcount", "count", "--rgb", rgb, "--thermal", thermal, "--json", **away))
    assert result["count"] == pytest.approx(heatcount.Counter(runtime="onnxruntime").count(rgb, thermal).count)
    assert "torch" not in run(programs / "pip", "list")
    assert not [path for path in home.rglob("*") if path.is_file()]
    assert "benchmark-bl" in run(programs / "heatcount", "list", **away)
    assert "export" in run(programs / "heatcount", "--help", **away)
    for command in (["train", "--out", "run"], ["export", "--out", "a.onnx"], ["profile"]):
        refusal = subprocess.run([programs / "heatcount", *command], capture_output=True, text=True, **away)
        assert refusal.returncode == 1
        assert refusal.stderr.endswith("pip install 'heatcount[train]'\n")
        assert refusal.stderr.count("\n") == 1


def test_make_serve_needs_nothing_else(clone, tmp_path, pair_files):
    command = ["make", "serve", f"PYTHON={sys.executable}", "ARGS="]
    with serving(command, tmp_path / "log", cwd=clone, env={"MAKEFLAGS": ""}) as client:
        answer = client.post("/v1/count", files={"thermal": pair_files[1].read_bytes()})
    assert answer.json()["count"] == pytest.approx(
        heatcount.Counter(runtime="onnxruntime").count(thermal=pair_files[1]).count
    )


def test_the_lowest_declared_versions_count_a_pair_and_serve_it(clone, tmp_path, pair_files):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    # uv does not read pip's configuration.
    index = re.search(r"\.index-url='(.*)'", run(sys.executable, "-m", "pip", "config", "list"))
    options = ["--resolution", "lowest-direct", *(["--default-index", index[1]] if index else [])]
    run(sys.executable, "-m", "uv", "pip", "install", "--python", python, *options, "--editable", clone)
    rgb, thermal = pair_files
    wanted = pytest.approx(heatcount.Counter(runtime="onnxruntime").count(rgb, thermal).count, abs=0.1)
    command = [python, "-m", "heatcount"]
    counted = run(*command, "count", "--rgb", rgb, "--thermal", thermal, "--json", cwd=tmp_path)
    assert json.loads(counted)["count"] == wanted
    with serving([*command, "serve", "--demo", "--site", "demo"], tmp_path / "log", cwd=tmp_path) as client:
        answer = client.post("/v1/count", files={"rgb": rgb.read_bytes(), "thermal": thermal.read_bytes()})
        assert answer.json()["count"] == wanted
        assert client.get("/").status_code == client.get("/metrics").status_code == 200
