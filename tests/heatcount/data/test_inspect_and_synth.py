import json

import numpy as np
from PIL import Image

from heatcount.data.synthetic import synthetic_scene
from tests.support import rgbtcc_sample, voc_sample, write, write_image


def test_inspect_reports_sizes_and_counts_and_draws_on_both_images(cli, tmp_path):
    rgbtcc_sample(tmp_path / "data", 1, [[20, 30]])
    rgbtcc_sample(tmp_path / "data", 2, [[1, 2], [3, 4], [5, 6]])
    for name in ("1_RGB.jpg", "1_T.jpg"):
        write_image(tmp_path / "data" / name, np.tile(np.arange(64, dtype=np.uint8), (48, 1)))
    report = cli.json("inspect", tmp_path / "data", "--out", tmp_path / "pictures")
    assert report["splits"]["all"]["sizes"] == {"64x48": 2}
    assert report["splits"]["all"]["people"] == {"total": 4, "min": 1, "mean": 2, "max": 3}
    assert report["problems"] == []
    picture = np.asarray(Image.open(report["pictures"][0])).astype(int)
    for panel in np.hsplit(picture, 2):
        rows, columns = np.nonzero(panel[..., 1] - panel[..., 0] > 60)
        assert (round(columns.mean()), round(rows.mean())) == (20, 30)


def test_inspect_lists_every_problem_in_one_pass(cli, tmp_path):
    for name, points in enumerate([[[999, 1]], [[2, 2], [2, 2]], None, [], [], [], [[0.1, 0.2], [0.5, 0.5]]]):
        rgbtcc_sample(tmp_path, name, points)
    write(tmp_path / "3_GT.json", "{")
    write(tmp_path / "4_T.jpg", "")
    (tmp_path / "5_T.jpg").unlink()
    write(tmp_path / "9_GT.json", "{}")
    outcome = cli.run("inspect", tmp_path, "--json")
    found = {problem["code"]: problem["message"] for problem in json.loads(outcome.out)["problems"]}
    wanted = {"points_outside": "0_GT", "repeated_points": "1_GT", "unlabeled": "2_T", "broken_label": "3_GT"}
    wanted |= {"broken_image": "4_T", "unpaired": "5_RGB", "fractional_points": "6_GT", "orphan_label": "9_GT"}
    assert outcome.code == 1
    assert found.keys() == wanted.keys()
    assert all(name in found[code] for code, name in wanted.items())


def test_a_wrong_class_name_is_never_taken_for_empty_scenes(cli, tmp_path):
    voc_sample(tmp_path, "a", [("[bold]pedestrian", 1, 1, 5, 9)])
    assert "Choose from [bold]pedestrian" in cli.ok("inspect", tmp_path).out
    assert "only: [bold]pedestrian" in cli.error("evaluate", tmp_path)


def test_synth_is_repeatable_says_what_it_is_and_overwrites_nothing(cli, tmp_path):
    for name in "ab":
        assert "synthetic" in cli.ok("synth", tmp_path / name, "--train", 4, "--val", 1, "--test", 1).out
    first, second = ([path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))] for name in "ab")
    assert first == second
    assert "synthetic" in cli.ok("inspect", tmp_path / "a").out.splitlines()[0]
    assert "(synthetic)" in cli.ok("evaluate", tmp_path / "a").out
    assert "not empty" in cli.error("synth", tmp_path / "a")


def test_synthetic_people_show_only_where_their_label_says():
    seen = set()
    for seed in range(30):
        scene, empty = (synthetic_scene(np.random.default_rng(seed), 96, 96, people, night=False) for people in (1, 0))
        for name in ("rgb", "thermal"):
            changed = np.abs(getattr(scene, name).astype(int) - getattr(empty, name)).max() > 25
            assert changed == (scene.visible_in[0] in ("both", name))
        seen.add(scene.visible_in[0])
    assert seen == {"both", "rgb", "thermal"}
    assert synthetic_scene(np.random.default_rng(0), 96, 96, 0, night=True).rgb.mean() < 20
