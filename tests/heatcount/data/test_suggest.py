import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from heatcount.data import open_dataset
from heatcount.data.synthetic import synthetic_scene
from tests.support import record, write, write_image


def scene(seed, people=6, night=False):
    return synthetic_scene(np.random.default_rng(seed), 160, 120, people, night)


def save(folder, name, made):
    write_image(folder / f"{name}_RGB.png", made.rgb)
    write_image(folder / f"{name}_T.png", made.thermal)


def names(result):
    return [Path(path).name.removesuffix("_T.png") for path in result["frames"]]


def test_it_finds_the_rare_night_and_the_rare_crowd(cli, tmp_path):
    for number in range(30):
        save(tmp_path, f"{number:02}", scene(number, people=40 if number == 7 else 4, night=number == 22))
    chosen = names(cli.json("suggest", tmp_path, "--frames", "4"))
    assert len(set(chosen)) == 4
    assert {"07", "22"} <= set(chosen)


def test_it_skips_near_duplicates_labelled_frames_and_damaged_ones(cli, tmp_path):
    for name in "abc":
        thermal = scene(ord(name)).thermal[..., 0]
        for copy in range(3):
            noisy = thermal + np.random.default_rng(copy).normal(2 * copy, 2, thermal.shape)
            write_image(tmp_path / f"{name}{copy}_T.png", noisy.clip(0, 255).astype(np.uint8))
    write(tmp_path / "a1_GT.json", '{"points": []}')
    write(tmp_path / "d0_T.png", "not a picture")
    assert names(cli.json("suggest", tmp_path, "--frames", "5")) == ["b0", "c0"]
    messages = cli.ok("suggest", tmp_path, "--frames", "5").err
    assert "left out d0" in messages and "Only 2 of the frames" in messages


def test_the_command_that_it_suggests_turns_the_copies_too(cli, synthetic, tmp_path):
    outcome = cli.ok("suggest", f"{synthetic}::rotate=90", "--frames", "1", "--out", tmp_path, "--model", "lite")
    assert f"heatcount adapt {tmp_path}::rotate=90 --unlabeled" in outcome.err


def test_the_copies_are_a_data_set_and_replace_nothing(cli, synthetic, tmp_path):
    chosen = cli.json("suggest", synthetic, "--frames", "3", "--out", tmp_path)["frames"]
    assert not any("test" in Path(path).parent.name for path in chosen)
    copies = open_dataset(tmp_path).training()
    assert [sample.thermal.read_bytes() for sample in copies] == [Path(path).read_bytes() for path in chosen]
    assert all(sample.rgb for sample in copies)
    shutil.copy(copies[0].rgb, copies[1].rgb)
    assert "would overwrite" in cli.error("suggest", synthetic, "--frames", "3", "--out", tmp_path)


@pytest.mark.parametrize("given", ["gate_RGB.avi", "gate_T.avi"])
def test_a_video_gives_frame_numbers_and_both_cameras_frames(cli, tmp_path, given):
    scenes = [scene(seed) for seed in range(3) for _ in range(4)]
    record(tmp_path / "gate_RGB.avi", [each.rgb for each in scenes], 10)
    record(tmp_path / "gate_T.avi", [each.thermal for each in scenes], 10)
    assert cli.json("suggest", tmp_path / given, "--out", tmp_path / "out") == {"frames": [0, 4, 8]}
    assert np.array_equal(Image.open(tmp_path / "out/gate-000004_RGB.png"), scenes[4].rgb)
    assert np.array_equal(Image.open(tmp_path / "out/gate-000008_T.png"), scenes[8].thermal)


@pytest.mark.parametrize(("options", "kind"), [("", "thermal"), ("::lone=rgb", "visible")])
def test_a_lone_grey_video_is_thermal_unless_the_user_says_otherwise(cli, tmp_path, options, kind):
    video = record(tmp_path / "clip.avi", [scene(seed).thermal for seed in range(2)], 10)
    assert f"clip.avi as {kind}" in cli.ok("suggest", f"{video}{options}").err


def test_it_needs_no_torch(synthetic):
    program = "import sys; sys.modules['torch'] = None; from heatcount.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "suggest", synthetic], capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 10, done.stderr
