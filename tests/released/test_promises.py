"""The two promises: programs written against a release keep working, and what it stored opens whole.

`freeze.py` wrote each release's folder here, with that release installed. Never edit those files.
"""

import base64
import csv
import hmac
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from safetensors.torch import load_file

from heatcount import Counter
from heatcount.inference.runtimes.plan import read_plan
from tests.released import freeze
from tests.support import COMMAND, serving, wait_for

FIRST = Path(__file__).with_name("529049b")
SECOND = Path(__file__).with_name("27b0e17")
in_every_release = pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda release: release.name)
in_the_first_release = pytest.mark.parametrize("release", [FIRST], ids=[FIRST.name])
# They only retold how former weights came about. The changelog has the upgrade step.
REMOVED_RECIPES = [
    "broad-data",
    "broad-head",
    "broad-student",
    "bundled",
    "bundled-finish",
    "bundled-slim",
    "bundled-slim-finish",
    "bundled-slim-palettes",
    "bundled-slim-polish",
]


@pytest.fixture
def release():
    return SECOND


@pytest.fixture
def values(release):
    return json.loads((release / "values.json").read_text())


@pytest.fixture
def surface(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """A copy of the release's files, as the working folder."""
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "stored"))
    return Path.cwd()


def as_far_as(old, new):
    """`new` without the keys that a later release added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*both) for both in zip(old, new, strict=True)]
    return new


@in_every_release
def test_commands_flags_and_choices_remain(cli, surface):
    flags = freeze.flags()
    lost = {command: set(old) - set(flags[command]) for command, old in surface["flags"].items()}
    assert not any(lost.values()), lost
    choices = cli.json("list")
    choices["recipes"] += REMOVED_RECIPES
    assert all(set(old) <= set(choices[kind]) for kind, old in surface["choices"].items())


@in_every_release
@pytest.mark.parametrize("command", freeze.COMMANDS)
def test_json_keeps_its_keys(cli, stored, surface, command):
    assert set(surface["json"][command]) <= freeze.key_paths(cli.json(*freeze.COMMANDS[command]))


@pytest.mark.parametrize(
    ("release", "value", "options"),
    [
        (FIRST, "checkpoint", "--model model.safetensors"),
        (FIRST, "onnx", "--model model.onnx --runtime onnxruntime"),
        (FIRST, "onnx", "--model model.onnx --runtime openvino"),
        (FIRST, "aligned", "--model model.onnx --alignment alignment.json"),
        (SECOND, "checkpoint", "--model model.safetensors"),
        (SECOND, "onnx", "--model model.onnx --runtime onnxruntime"),
        (SECOND, "bgr", "--model bgr.safetensors"),
        (SECOND, "bgr", "--model bgr.onnx --runtime onnxruntime"),
        (SECOND, "aligned", "--model model.onnx --alignment alignment.json"),
    ],
)
def test_models_and_the_alignment_count_as_they_did(cli, stored, values, value, options):
    assert cli.json("count", *freeze.PAIR, *options.split())["count"] == pytest.approx(values[value], rel=1e-4)


@in_the_first_release
def test_the_plan_opens_with_its_record(stored):
    plan, record = read_plan(stored / "model.plan")
    assert (len(plan), record.library) == (record.report["bytes"], "tensorrt-rtx")
    assert record.metadata.options == Counter("model.onnx").metadata.options


@pytest.mark.cuda
@in_the_first_release
def test_the_plan_counts_as_its_graph_did(cli, stored, values):
    assert cli.json("count", *freeze.PAIR, "--model", "model.plan")["count"] == pytest.approx(values["onnx"], rel=1e-3)


@in_every_release
def test_a_stopped_run_resumes_to_the_model_that_the_release_trained(cli, stored, surface):
    outcome = cli.ok("train", "--out", "run", "--resume", "--json")
    assert "Resuming after step 3 of 6" in outcome.err
    assert set(surface["json"]["train"]) <= freeze.key_paths(json.loads(outcome.out))
    resumed, whole = load_file("run/model.safetensors"), load_file("model.safetensors")
    assert resumed["logit.weight"].flatten().tolist() == pytest.approx(
        whole["logit.weight"].flatten().tolist(), abs=1e-3
    )


@in_every_release
def test_a_grid_finds_its_finished_cell(cli, stored, values):
    outcome = cli.ok("benchmark", "grid.yaml", "--out", "benchmark", "--json")
    assert "Cell 1" not in outcome.err
    (old,), (new,) = values["benchmark"]["results"], json.loads(outcome.out)["results"]
    assert {key: new[key] for key in old} == old


@pytest.mark.slow_except("report/results.json")
@pytest.mark.parametrize("source", ["benchmark", "report/results.json"])
def test_a_grids_manifest_and_a_reports_results_give_the_same_table(cli, stored, source):
    def rows(path):
        with Path(path).open(encoding="utf-8-sig") as table:
            return list(csv.DictReader(table))

    cli.ok("report", source, "--out", "again")
    old = rows("report/results.csv")
    assert len(old) == 1
    assert as_far_as(old, rows("again/results.csv")) == old


def test_a_finished_stage_is_not_run_again(cli, stored):
    model = stored / "staged/first/model.safetensors"
    written = model.stat().st_mtime_ns
    assert "Stage 1" not in cli.ok("train", "--config", "stages.yaml", "--out", "staged", "--resume").err
    assert model.stat().st_mtime_ns == written


def test_cached_features_are_found(cli, stored):
    cached = sorted(Path("features").iterdir())
    freeze.write_backbone()
    cli.ok(*freeze.TRAIN_ON_FEATURES)
    assert cached
    assert sorted(Path("features").iterdir()) == cached


def test_a_finished_adaptation_gives_its_result_again(cli, stored, values):
    assert as_far_as(values["adapt"], cli.json(*freeze.ADAPT)) == values["adapt"]


def test_a_stopped_folder_run_goes_on_with_its_own_settings_only(cli, stored, values):
    assert "begun with" in cli.error(*freeze.COUNT_FOLDER, "--resume", "--max-side", 48)
    assert cli.json(*freeze.COUNT_FOLDER, "--resume")["resumed"] == 1
    lines = Path("counts/rows.jsonl").read_text().splitlines()
    assert [json.loads(line)["count"] for line in lines] == pytest.approx(values["folder"], rel=1e-4)
    with Path("counts/rows.csv").open(encoding="utf-8-sig") as table:
        assert [float(row["count"]) for row in csv.DictReader(table)] == pytest.approx(values["folder"], abs=2e-3)


@pytest.fixture
def webhook():
    """A receiver on loopback. `messages` has the headers and the body of each."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            receiver.messages.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.messages = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


def test_a_site_and_its_state_folder_keep_jobs_sets_models_history_alerts_and_the_secret(
    stored, values, surface, webhook
):
    old = values["state"]
    site = stored / "site.yaml"
    site.write_text(re.sub(r":\d+/hook", f":{webhook.server_port}/hook", site.read_text()))
    key = base64.b64decode((stored / "state/live/webhook-secret").read_text().strip().removeprefix("whsec_"))
    with serving([*COMMAND, *freeze.SERVE], stored / "log", cwd=stored) as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        assert set(surface["routes"]) <= set(freeze.routes(client))
        for address, answer in old["answers"].items():
            assert as_far_as(answer, client.get(address).json()) == answer, address

        models = client.get("/v1/models").json()
        uploaded = [model for model in old["models"]["models"] if model["name"] != "default"]
        by_name = {model["name"]: model for model in models["models"]}
        assert [by_name[model["name"]]["sha256"] for model in uploaded] == [model["sha256"] for model in uploaded]
        assert (models["default"], models["cameras"]) == ("gate-2", old["models"]["cameras"])

        for job in old["unfinished"]:
            wait_for(lambda job=job: client.get(f"/v1/jobs/{job}").json()["finished"], client.process)
            result = client.get(f"/v1/evaluations/{job}").json()["result"]
            assert result["game"] == pytest.approx(old["game"], rel=1e-4)

        (raised,) = old["alerts"]
        wait_for(lambda: client.get("/v1/cameras/gate").json()["state"] == "live", client.process)
        assert raised["id"] in [alert["id"] for alert in client.get("/v1/cameras/gate").json()["alerts"]]
        # Going back to the site file's limits clears it.
        client.delete("/v1/cameras/gate/layout")
        wait_for(lambda: any(b"cleared" in body for _, body in webhook.messages), client.process, seconds=60)
    for headers, body in webhook.messages:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


@in_the_first_release
def test_a_state_folder_keeps_its_finished_job_and_runs_its_queued_one(stored, values, surface):
    command = [*COMMAND, "serve", "--model", "default=model.onnx", "--state-dir", "state", "--keep-days", "1e6"]
    old = values["jobs"]["done"]
    with serving(command, stored / "log", cwd=stored) as client:
        assert set(surface["routes"]) <= set(freeze.routes(client))
        queued = f"/v1/evaluations/{values['jobs']['queued']}"
        wait_for(lambda: client.get(queued).json()["finished"], client.process)
        job = client.get(f"/v1/evaluations/{old['id']}").json()
        job["result"] = {key: job["result"][key] for key in old["result"]}
        assert {key: job[key] for key in old} == old
        assert client.get(f"/v1/evaluations/{old['id']}/images").json() == values["jobs"]["rows"]
        assert client.get(queued).json()["result"]["game"] == pytest.approx(old["result"]["game"], rel=1e-4)
