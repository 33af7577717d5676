import csv
import io
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.support import (
    COMMAND,
    assert_problem,
    dronergbt_sample,
    png_header,
    rgbtcc_sample,
    serving,
    shanghaitech_sample,
    voc_sample,
    wait_for,
    write,
    zipped,
)

JOBS = "/v1/evaluations"


def submit(client, archive=None, **fields):
    return client.post(JOBS, files={"dataset": ("mine.zip", archive)} if archive is not None else None, data=fields)


def awaited(client, answer, condition=lambda job: job["finished"]):
    assert answer.status_code == 202, answer.text
    return wait_for(lambda: condition(job := client.get(answer.headers["location"]).json()) and job, client.process)


def uploads(client):
    return {path.name for path in (client.log.parent / "state" / "uploads").iterdir()}


def archive_of(*members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(*member)
    return content.getvalue()


@pytest.fixture(scope="module")
def long_set(pair_files, tmp_path_factory):
    """Long enough to be caught while it runs."""
    folder = tmp_path_factory.mktemp("long")
    for number in range(300):
        shutil.copy(pair_files[1], folder / f"{number}_T.jpg")
        write(folder / f"{number}_GT.json", f'{{"points": {[[5, 5]] * (number % 7)}}}')
    return folder


def test_a_job_gives_what_the_command_prints_with_rows_and_the_worst(client, cli, synthetic):
    job = awaited(client, submit(client, zipped(synthetic, "wrapper/"), split="train", protocol="paper"))
    printed = cli.json("evaluate", synthetic, "--split", "train", "--protocol", "paper")
    assert job["result"] == printed | {"model": "default"}
    assert job["result"]["interval_width"] > 0
    assert job["progress"] == {"done": 20, "total": 20}
    rows = client.get(f"{JOBS}/{job['id']}/images").json()
    assert sum(abs(row["predicted"] - row["actual"]) for row in rows) / 20 == pytest.approx(printed["game"][0])
    assert job["worst"] == sorted(rows, key=lambda row: -row["game"][0])[:10]
    assert_problem(client.post(f"{JOBS}/{job['id']}/cancel"), 409, "id")


@pytest.mark.parametrize("sample", [rgbtcc_sample, dronergbt_sample, shanghaitech_sample])
def test_every_layout_is_read_from_a_zip_made_on_windows_or_a_mac(client, tmp_path, sample):
    sample(tmp_path / "test", 1, [[3, 4], [9, 9]])
    members = [
        (f"Straße\\{path.relative_to(tmp_path)}".replace("/", "\\"), path.read_bytes())
        for path in tmp_path.rglob("*.*")
    ]
    archive = archive_of(("Straße\\", ""), *members, ("__MACOSX/Straße/._1.jpg", "x"))
    assert awaited(client, submit(client, archive))["result"]["mean_count"] == 2


def test_a_box_class_is_chosen_by_options(client, tmp_path):
    voc_sample(tmp_path, "a", [("walker", 1, 1, 9, 9)])
    assert "options=class=NAME" in assert_problem(submit(client, zipped(tmp_path)), 422, "dataset")
    assert awaited(client, submit(client, zipped(tmp_path), options="class=walker"))["result"]["mean_count"] == 1
    assert_problem(submit(client, zipped(tmp_path), options="klass=walker"), 422, "options")


def test_names_stay_text_in_the_csv(client, tmp_path):
    rgbtcc_sample(tmp_path, "=1+1,é", [[3, 4]])
    job = awaited(client, submit(client, zipped(tmp_path)))
    text = client.get(f"{JOBS}/{job['id']}/images?format=csv").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["id"], float(row["actual"]), float(row["game3"])) == ("'=1+1,é", 1, job["result"]["game"][3])


def test_models_are_compared_on_one_upload_which_goes_with_its_last_job(client, cli, synthetic, trained):
    first = awaited(client, submit(client, zipped(synthetic)))
    second = awaited(client, submit(client, upload=first["upload"], model="mine"))
    assert second["result"]["game"] == pytest.approx(
        cli.json("evaluate", synthetic, "--model", trained)["game"], rel=1e-4
    )
    assert client.get(JOBS, params={"upload": first["upload"]}).json()["evaluations"] == [second, first]
    for job in (first, second):
        assert first["upload"] in uploads(client)
        assert client.delete(f"{JOBS}/{job['id']}").status_code == 204
        assert_problem(client.get(f"{JOBS}/{job['id']}"), 404, "id")
    assert first["upload"] not in uploads(client)
    assert_problem(submit(client, upload=first["upload"]), 404, "upload")
    assert_problem(submit(client, upload=".."), 404, "upload")


def test_a_folder_is_read_only_under_a_root(client, synthetic, tmp_path):
    job = awaited(client, submit(client, folder="synthetic"))
    assert job["result"]["samples"] == 4
    client.delete(f"{JOBS}/{job['id']}")
    assert (synthetic / "test").is_dir()
    rgbtcc_sample(tmp_path, "private", [])
    (synthetic.parent / "link").symlink_to(tmp_path)
    shutil.copytree(
        tmp_path, synthetic.parent / "links", copy_function=lambda old, new: type(tmp_path)(new).symlink_to(old)
    )
    for folder in (str(tmp_path), "..", "../absent", "link", "links", "a\0b"):
        assert_problem(submit(client, folder=folder), 403, "folder")
    assert_problem(submit(client, folder="$HOME"), 404, "folder")


def link():
    member = zipfile.ZipInfo("link")
    member.external_attr = 0o120777 << 16
    return member


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("make", "status", "cause"),
    [
        (lambda: b"", 422, "not a whole zip"),
        (lambda: archive_of(("a.txt", "words" * 99))[:-30], 422, "not a whole zip"),
        (lambda: archive_of(("a.txt", "words", zipfile.ZIP_STORED)).replace(b"words", b"wards"), 422, "CRC"),
        (lambda: archive_of(("../escaped", "x")), 422, "outside its folder"),
        (lambda: archive_of(("a\\..\\..\\escaped", "x")), 422, "outside its folder"),
        (lambda: archive_of(("/escaped", "x")), 422, "outside its folder"),
        (lambda: archive_of(("C:\\escaped", "x")), 422, "outside its folder"),
        (lambda: archive_of((link(), "..")), 422, "is a link"),
        (lambda: archive_of(("a", "x"), ("a", "y")), 422, "twice"),
        (lambda: archive_of(("a", "x"), ("a/b/c", "y")), 422, "cannot be unpacked"),
        (lambda: archive_of(("a" * 300, "x")), 422, "cannot be unpacked"),
        (lambda: archive_of(("a/" * 2000 + "b", "x")), 422, "folders deep"),
        (lambda: archive_of(("a", "x", zipfile.ZIP_BZIP2)), 422, "Deflate"),
        (lambda: archive_of(("cafe", "x")).replace(b"cafe", b"caf\x82"), 422, "zip it with UTF-8 names"),
        (lambda: archive_of(("a.jpg", bytes(61 * 10**6))), 413, "limit is 60 MB"),
        (lambda: archive_of(("a.json", bytes(51 * 10**6))), 413, "limit of 50 MB"),
        (lambda: archive_of(("notes.txt", "x")), 422, "mine.zip holds no data set"),
        (lambda: archive_of(("1_T.png", png_header(9, 9))), 422, "has a label file"),
        (lambda: archive_of(("1_T.png", png_header(9, 9)), ("1_GT.json", "{")), 422, "mine.zip/1_GT.json is a broken"),
        (lambda: archive_of(("1_T.png", png_header(10**4, 10**4)), ("1_GT.json", "{}")), 413, "megapixels"),
    ],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(client, make, status, cause):
    state = client.log.parent / "state"
    before = uploads(client)
    detail = assert_problem(submit(client, make()), status, "dataset")
    assert cause in detail
    assert str(state) not in detail
    assert uploads(client) == before
    assert not list(state.rglob("escaped")) and not list(state.glob("scratch/*"))


def test_a_bad_request_names_its_field(client, synthetic):
    assert_problem(submit(client), 422, "dataset")
    assert_problem(submit(client, zipped(synthetic), folder="synthetic"), 422, "dataset")
    assert "train, val, test" in assert_problem(submit(client, folder="synthetic", split="dev"), 422, "split")
    assert_problem(submit(client, folder="synthetic", model="other"), 404, "model")
    assert "3 MB" in assert_problem(submit(client, bytes(3_100_000)), 413)


def test_an_image_that_fails_late_fails_its_job_by_name(client, tmp_path):
    rgbtcc_sample(tmp_path, "7", [])
    write(tmp_path / "7_T.jpg", (tmp_path / "7_T.jpg").read_bytes()[:900])
    job = awaited(client, submit(client, zipped(tmp_path)))
    assert (job["status"], job["result"]) == ("failed", None)
    assert job["error"].startswith("mine.zip/7_T.jpg is cut short")


def test_counting_goes_on_beside_a_job_which_can_be_cancelled(client, long_set, files):
    answer = submit(client, zipped(long_set))
    job = awaited(client, answer, lambda job: job["progress"]["done"])
    assert client.post("/v1/count", files=files).status_code == 200
    cancelled = client.post(f"{JOBS}/{job['id']}/cancel").json()
    assert cancelled["status"] == "cancelled" and cancelled["progress"]["done"] < 300
    assert awaited(client, submit(client, folder="synthetic"))["status"] == "done"
    assert awaited(client, answer) == cancelled


def test_jobs_finish_after_a_kill_and_after_a_clean_stop(tmp_path, long_set, cli):
    command = [*COMMAND, "serve", "--model", "bundled", "--model", "gone=bundled", "--max-jobs", 2]
    with serving(command, tmp_path / "log") as client:
        answer = submit(client, zipped(long_set))
        orphan = submit(client, upload=answer.json()["upload"], model="gone")
        full = submit(client, upload=answer.json()["upload"])
        killed_at = awaited(client, answer, lambda job: job["progress"]["done"])["progress"]["done"]
        client.process.kill()
    assert (full.status_code, full.headers["retry-after"]) == (503, "30")
    with serving([*COMMAND, "serve"], tmp_path / "log") as client:
        assert awaited(client, answer, lambda job: job["progress"]["done"] > killed_at)["status"] != "failed"
    assert client.process.returncode == 0
    with serving([*COMMAND, "serve"], tmp_path / "log") as client:
        assert awaited(client, answer)["result"] == cli.json("evaluate", long_set) | {"model": "default"}
        assert "without the model 'gone'" in awaited(client, orphan)["error"]
    assert not list((tmp_path / "state" / "scratch").iterdir())


def test_an_ended_job_expires_with_its_upload(tmp_path, synthetic):
    with serving([*COMMAND, "serve"], tmp_path / "log", {"HEATCOUNT_KEEP_DAYS": "0.00001"}) as client:
        answer = submit(client, zipped(synthetic))
        wait_for(lambda: not uploads(client), client.process)
        assert_problem(client.get(answer.headers["location"]), 404, "id")


def test_a_newer_store_is_refused(cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format version 99" in cli.error("serve", "--port", 0, "--state-dir", tmp_path)
