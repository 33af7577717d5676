"""The state folder: a full disk, damage, a clock that leaps, a second server, and a new release's bundled model."""

import json
import resource
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from heatcount import Counter
from heatcount.bundled import BUNDLED_ONNX
from heatcount.serve.jobs.database import JobDatabase
from heatcount.serve.service import Service
from heatcount.serve.settings import StateSettings
from tests.live_support import until
from tests.support import COMMAND, ROOT, TINY_MODEL, assert_problem, noise, record, serving, write, zipped

SERVE = ["serve", "--runtime", "onnxruntime", "--model", f"default={TINY_MODEL}", "--site", "site.yaml"]
DAY = 86400


@pytest.fixture(scope="module")
def used(tmp_path_factory, synthetic):
    """A folder whose server had a camera, a job, a set, and the models `night` and `spare`. `night` is promoted."""
    folder = tmp_path_factory.mktemp("used")
    record(folder / "gate.avi", [noise(seed=seed) for seed in range(5)], 5)
    write(folder / "site.yaml", json.dumps({"cameras": {"gate": {"thermal": "gate.avi", "every": 0.2}}}))
    with serving([*COMMAND, *SERVE], folder / "log", cwd=folder) as client:
        for name in ("night", "spare"):
            client.post("/v1/models", data={"name": name}, files={"model": TINY_MODEL.read_bytes()}).raise_for_status()
        client.put("/v1/default-model", json={"name": "night"}).raise_for_status()
        client.post("/v1/evaluations", files={"dataset": zipped(synthetic)}).raise_for_status()
        client.post("/v1/sets", json={"name": "gate"}).raise_for_status()
        until(lambda: client.get("/v1/cameras/gate/history").json()["points"])
    return folder


@pytest.fixture
def folder(used, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(used, tmp_path / "copy"))
    return tmp_path / "copy"


def refusal(cli):
    return cli.error(*SERVE, "--port", 0, "--state-dir", "state")


def contents(folder):
    """But for locks, and SQLite's own companions to its files."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("lock", "-shm", "-wal"))]
    return {path: path.read_bytes() for path in files}


def zero(path, start, length=4096):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))


def model_file(folder, name):
    with closing(sqlite3.connect(folder / "state/models.sqlite")) as database:
        (stored,) = database.execute("SELECT folder FROM models WHERE name = ?", [name]).fetchone()
    return folder / "state/models" / stored / "model.onnx"


def test_on_a_full_disk_it_starts_with_its_promotion_and_cameras_and_changes_neither(folder, files, cli):
    # The limit leaves room for the log, and none for SQLite.
    command = ["prlimit", "--fsize=16000:unlimited", *COMMAND, *SERVE]
    with serving(command, folder / "log", cwd=folder) as client:
        until(lambda: client.get("/v1/cameras/gate").json()["model"] == "night")
        assert client.get("/v1/cameras/gate/history").json()["points"]
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        before = client.get("/v1/models").json()
        assert_problem(client.put("/v1/default-model", json={"name": "spare"}), 507)
        assert_problem(client.put("/v1/cameras/gate/model", json={"name": "spare"}), 507)
        assert_problem(client.post("/v1/rollback"), 507)
        assert_problem(client.delete("/v1/models/spare"), 507)
        assert_problem(client.put("/v1/cameras/gate/layout", json={"alerts": [{"above": 3}]}), 507)
        assert client.get("/v1/cameras/gate/layout").json()["alerts"] == []
        assert client.get("/v1/models").json() == before
        assert client.post("/v1/count", files=files).json()["model"] == "night"
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.put("/v1/default-model", json={"name": "spare"}).json()["default"] == "spare"
        assert "Another server uses" in refusal(cli)


@pytest.mark.parametrize("name", ["jobs.sqlite", "sets.sqlite", "models.sqlite", "live/cameras.sqlite"])
@pytest.mark.parametrize(
    "damage",
    [lambda path: path.write_bytes(b""), lambda path: zero(path, 0), lambda path: zero(path, 4096)],
    ids=["emptied", "no header", "a page of zeros"],
)
def test_a_damaged_database_is_named_and_nothing_is_deleted(folder, cli, name, damage):
    damage(folder / "state" / name)
    before = contents(folder)
    message = refusal(cli)
    assert name in message and "is damaged" in message and "backup" in message
    assert contents(folder) == before


def test_a_database_that_is_gone_is_not_taken_for_a_new_one(folder, cli):
    (folder / "state/jobs.sqlite").unlink()
    assert "it is missing, though" in refusal(cli)
    assert list((folder / "state/uploads").iterdir())


def test_a_damaged_model_is_not_served_and_no_other_takes_its_promotion(folder, cli):
    zero(model_file(folder, "night"), 40_000)
    assert "The promoted model 'night' cannot be served" in refusal(cli)


def test_damage_to_a_spare_model_or_while_it_runs_is_named_and_counting_goes_on(folder, files):
    spare = model_file(folder, "spare")
    zero(spare, 40_000)
    with serving([*COMMAND, *SERVE], folder / "log", cwd=folder) as client:
        assert [model["name"] for model in client.get("/v1/models").json()["models"]] == ["default", "night"]
        assert f"{spare} is damaged" in client.log.read_text() and spare.exists()
        path = folder / "state/sets.sqlite"
        # Another program's write makes the server read the file again.
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript("UPDATE sets SET name = 'other'; PRAGMA wal_checkpoint(TRUNCATE)")
        zero(path, 4096, path.stat().st_size - 4096)
        assert "sets.sqlite, which holds the sets of frames, is damaged" in assert_problem(client.get("/v1/sets"), 503)
        assert client.post("/v1/count", files=files).json()["model"] == "night"
        download = client.get("/v1/models/night/file")
        assert download.content == TINY_MODEL.read_bytes() and "night.onnx" in download.headers["content-disposition"]
        assert_problem(client.get("/v1/models/spare/file"), 404, "model")


AHEAD = "import time; now = time.time; time.time = lambda: now() + 10**8; from heatcount.cli import main; main()"


def test_a_start_with_the_clock_three_years_ahead_deletes_nothing(folder):
    def rows(file, sql):
        with closing(sqlite3.connect(folder / "state" / file)) as database:
            return set(database.execute(sql))

    with closing(sqlite3.connect(folder / "state/jobs.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE jobs SET status = 'cancelled', finished = created")
    history = rows("live/cameras.sqlite", "SELECT * FROM buckets")
    with serving([sys.executable, "-c", AHEAD, *SERVE], folder / "log", cwd=folder) as client:
        # Both are written just after the old ones have been thinned.
        until(lambda: client.get("/v1/cameras/gate/history").json()["points"])
        until(lambda: rows("jobs.sqlite", f"SELECT * FROM running_hours WHERE start > {time.time() + DAY}"))
        assert len(client.get("/v1/jobs").json()["jobs"]) == 1
    assert history < rows("live/cameras.sqlite", "SELECT * FROM buckets")


def test_an_old_sqlite_is_refused_at_the_start(folder, cli, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs 3.35 or later" in refusal(cli)


def default_after_start(state, first, promote=None):
    service = Service({"default": first})
    service.open_state(StateSettings(state), lambda path: Counter(path, runtime="onnxruntime"))
    service.start()
    if promote:
        service.stored_models.promotions.promote(promote)
    service.close()
    return service.default


def release_of_bundled(sha256):
    counter = Counter(TINY_MODEL, runtime="onnxruntime")
    counter.path = BUNDLED_ONNX
    counter.sha256 = sha256
    return counter


def test_a_promotion_outlasts_a_new_bundled_model_and_not_another_first_model(tmp_path, capsys):
    state = shutil.copytree(ROOT / "tests/released/27b0e17/state", tmp_path / "state")
    assert default_after_start(state, release_of_bundled("second")) == "gate-2"
    default_after_start(state, release_of_bundled("second"), promote="night")
    assert default_after_start(state, release_of_bundled("third")) == "night"
    assert default_after_start(state, Counter(TINY_MODEL, runtime="onnxruntime")) == "default"
    assert "no longer the default, because the first --model has changed" in capsys.readouterr().err


def test_a_leap_of_the_clock_expires_no_job_and_days_of_running_do(tmp_path, monkeypatch):
    now = time.time()
    with closing(JobDatabase(tmp_path / "jobs.sqlite")) as jobs:
        job = jobs.add("evaluation", {}, 0)
        jobs.finish(job, "cancelled")
        for days in (1000, 0.5, 1, 1.5, 2.5):
            assert jobs.get(job)
            monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY - 7200 * (days == 2.5))
            jobs.expire(2 * DAY)
        assert jobs.get(job) is None
