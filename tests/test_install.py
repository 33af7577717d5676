"""Fresh environments, made from the committed files. These need the package index."""

import csv
import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

import heatcount
from tests.live_support import program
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


def newest_python(folder):
    """The last version that `requires-python` admits: from the path, or else from conda-forge."""
    claimed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    first_refused = int(re.search(r"<3\.(\d+)", claimed)[1])
    version = f"3.{first_refused - 1}"
    if installed := shutil.which(f"python{version}"):
        return installed
    run(program("micromamba"), "create", "--yes", "--prefix", folder, "--channel", "conda-forge", f"python={version}")
    return folder / "bin/python"


def test_the_newest_python_and_libraries_count_a_pair_a_video_and_a_stream(clone, tmp_path, pair_files, clips, rtsp):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", clone)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    run(newest_python(tmp_path / "python"), "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", "--no-compile", wheel)

    def printed(*arguments):
        return run(programs / "heatcount", *arguments, "--json", cwd=tmp_path, env={"HOME": str(tmp_path)})

    rgb, thermal = pair_files
    wanted = heatcount.Counter(runtime="onnxruntime").count(rgb, thermal).count
    assert json.loads(printed("count", "--rgb", rgb, "--thermal", thermal))["count"] == pytest.approx(wanted, abs=0.1)

    # A recorder's tag in Latin-1, which PyAV's versions treat differently.
    tagged = tmp_path / "tagged.mkv"
    run(program("ffmpeg"), "-i", clips["thermal"], "-c", "copy", "-metadata", "title=caf\udce9", "-v", "error", tagged)
    printed("video", "--thermal", tagged, "--csv", "counts.csv")
    with (tmp_path / "counts.csv").open(encoding="utf-8-sig") as table:
        in_video = [float(row["count"]) for row in csv.DictReader(table)]
    assert min(in_video) > 3

    watched = printed("watch", "--thermal", rtsp.publish("open", clips["thermal"]), "--counts", 2).splitlines()
    in_stream = [line["count"] for line in map(json.loads, watched) if line["state"] == "live"]
    assert len(in_stream) == 2
    assert all(min(in_video) - 1 < count < max(in_video) + 1 for count in in_stream)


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
