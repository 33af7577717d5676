"""No command overwrites what it should not, and an interrupted one goes on."""

import hashlib
import json
import os
import resource
import shutil
import subprocess

import pytest
from matplotlib.figure import Figure

from heatcount import Counter
from heatcount.bundled import BUNDLED_ONNX
from tests.support import COMMAND, QUICK, TINY_MODEL, noise, polygons, record, write, write_image


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        write_image(tmp_path / f"frames/{number}_T.png", noise(seed=number))
    record(tmp_path / "clip.avi", [noise(seed=seed) for seed in range(4)], 5)
    shutil.copy(BUNDLED_ONNX, "mine.onnx")
    os.link("frames/0_T.png", "link.png")
    write_image(tmp_path / "gate.png")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "count --thermal link.png --model mine.onnx --density mine.onnx",
        "count --thermal frames/0_T.png --overlay link.png",
        "count frames --csv frames/2_T.png",
        "video --thermal clip.avi --csv gate.csv",
        "video --thermal clip.avi --csv out.csv --overlay clip.avi",
    ],
)
def test_an_output_never_replaces_an_input_a_model_or_a_strangers_file(cli, folder, command):
    before = contents(folder)
    assert "would overwrite" in cli.error(*command.split())
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["count frames --csv out.csv", "video --thermal clip.avi --csv out.csv"])
def test_an_interrupted_count_keeps_its_rows_and_goes_on(cli, folder, monkeypatch, command):
    # A model that chooses its scale counts a video's first frames again, to settle on the same one.
    command += " --model lite"
    cli.ok(*command.split())
    whole = (folder / "out.csv").read_bytes()
    counted = []
    count = Counter._count

    def stop_at_the_third(*arguments):
        counted.append(1)
        if len(counted) == 3:
            raise KeyboardInterrupt
        return count(*arguments)

    monkeypatch.setattr(Counter, "_count", stop_at_the_third)
    assert cli.run(*command.split()).code != 0
    assert (folder / "out.csv").read_bytes().splitlines() == whole.splitlines()[:3]
    assert "begun with another" in cli.error(*command.split(), "--resume", "--max-side", 40)
    cli.ok(*command.split(), "--resume")
    assert (folder / "out.csv").read_bytes() == whole
    assert len(counted) == 3 + 2


RESUMABLE = ["count frames --csv out.csv", "count frames --jsonl out.csv", "video --thermal clip.avi --csv out.csv"]


@pytest.mark.parametrize("command", RESUMABLE)
@pytest.mark.parametrize("has_its_record", [True, False])
def test_a_finished_table_takes_no_rows_of_other_settings_and_a_refusal_changes_nothing(
    cli, folder, command, has_its_record
):
    right = [*command.split(), "--model", TINY_MODEL]
    cli.ok(*right)
    whole = (folder / "out.csv").read_bytes().splitlines(keepends=True)
    write(folder / "out.csv", b"".join(whole[:2]))
    if not has_its_record:
        (folder / ".out.csv.settings").unlink()
    before = contents(folder)
    assert "another --model" in cli.error(*command.split(), "--model", "mine.onnx", "--resume")
    cause = "another --max-side" if has_its_record else "other settings: its count"
    assert cause in cli.error(*right, "--resume", "--max-side", 32)
    assert contents(folder) == before
    cli.ok(*right, "--resume")
    rows = (folder / "out.csv").read_bytes().splitlines(keepends=True)
    assert (rows[:2], len(rows)) == (whole[:2], len(whole))


def test_a_run_that_wrote_no_row_leaves_the_older_table_to_its_own_settings(cli, folder):
    command = ["count", "frames", "--csv", "out.csv", "--model", TINY_MODEL]
    cli.ok(*command)
    write(folder / "broken/1_T.png", "?")
    cli.error("count", "broken", *command[2:], "--max-side", 32)
    assert cli.json(*command, "--resume")["resumed"] == 4


def test_a_users_plot_of_the_same_size_and_maker_is_not_taken_for_ours(cli, folder):
    Figure((9, 4)).savefig("out.png", dpi=130)
    assert "would overwrite out.png" in cli.error("video", "--thermal", "clip.avi", "--csv", "out.csv")


def test_a_name_that_the_terminal_cannot_show_does_not_cost_the_count(folder):
    write(folder / "regions.json", json.dumps(polygons(입구=[[0, 0], [64, 0], [64, 48], [0, 0]])))
    command = [*COMMAND, "count", "--thermal", "link.png", "--regions", "regions.json", "--model", TINY_MODEL]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0, done.stderr
    assert rb"\uc785\uad6c: " in done.stdout


def test_a_second_run_does_not_count_the_overlays_of_the_first(cli, folder):
    for _ in range(2):
        assert len(cli.json("count", "frames", "--overlay", "frames/marked")["results"]) == 4


def test_an_overlay_video_that_cannot_be_written_whole_is_an_error(folder):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [*COMMAND, "video", "--thermal", "clip.avi", "--csv", "out.csv", "--overlay", "out.mp4"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert done.returncode == 1 and "out.mp4" in done.stderr and "Traceback" not in done.stderr
    assert not (folder / "out.mp4").exists()


def test_a_repeated_model_and_a_state_dict_are_refused_by_name(cli, folder):
    assert "--model" in cli.error("count", "frames", "--model", "bundled", "--model", "mine.onnx")
    assert "heatcount convert" in cli.error("count", "frames", "--model", write(folder / "best.pth", "weights"))


def test_a_result_names_its_model_and_hash(cli, folder):
    result = cli.json("count", "--thermal", "link.png", "--model", "mine.onnx")
    wanted = hashlib.sha256(BUNDLED_ONNX.read_bytes()).hexdigest()
    assert (result["model"], result["model_sha256"]) == ("mine.onnx", wanted)


def test_resuming_a_finished_run_keeps_its_model_without_its_state_or_its_start(cli, synthetic, trained, tmp_path):
    data = shutil.copytree(synthetic, tmp_path / "data")
    write(data / "train/99_T.jpg", write_image(data / "train/98_T.jpg").read_bytes()[:200])
    start = shutil.copy(trained / "model.safetensors", tmp_path / "start.safetensors")
    command = [
        "train",
        data,
        *QUICK,
        "--init",
        start,
        "--method",
        "mean-teacher",
        "--steps",
        2,
        "--out",
        tmp_path / "run",
    ]
    assert "99" in cli.ok(*command).err
    model = (tmp_path / "run/model.safetensors").read_bytes()
    start.unlink()
    (tmp_path / "run/resume.pt").unlink(missing_ok=True)
    cli.run(*command, "--resume")
    assert (tmp_path / "run/model.safetensors").read_bytes() == model
