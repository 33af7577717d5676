import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from heatcount import Counter, evaluate, open_dataset
from heatcount.data.synthetic import synthetic_scene, write_synthetic
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from heatcount.training.config.settings import read_recipe
from heatcount.training.models.model import build_model
from heatcount.training.stages.detect import Detect
from heatcount.training.stages.runner import read_stages
from heatcount.training.teachers.detector import Detections
from tests.support import write, write_image

TINY_RUN = {"pretrained": False, "batch_size": 2, "crop": 64, "steps": 2, "device": "cpu"}


def recipe(folder, **stages):
    return write(folder / "recipe.yaml", yaml.safe_dump({"stages": stages}, sort_keys=False))


def test_a_stage_takes_an_earlier_ones_output_and_is_not_run_twice(cli, synthetic, tmp_path):
    pieces = {"kind": "collage", "frames": 3, "size": [96, 96], "sources": [{"data": str(synthetic), "scale": [1, 1]}]}
    config = recipe(tmp_path, pieces=pieces, model=TINY_RUN | {"data": ["${pieces}"]})
    command = ["train", "--config", config, "--out", tmp_path / "run"]
    cli.ok(*command)
    model = tmp_path / "run/model/model.safetensors"
    assert "pieces" in (tmp_path / "run/model/settings.yaml").read_text()
    written = model.stat().st_mtime_ns

    assert "--resume" in cli.error(*command)
    cli.ok(*command, "--resume")
    assert model.stat().st_mtime_ns == written

    recipe(tmp_path, pieces=pieces | {"frames": 4}, model=TINY_RUN | {"data": ["${pieces}"]})
    assert "was made with other options" in cli.error(*command, "--resume")


@pytest.mark.parametrize(
    ("last", "message"),
    [({"kind": "colage"}, "collage"), ({"kind": "calibrate", "model": "${first}"}, "cameras")],
)
def test_a_mistake_in_the_last_stage_shows_before_the_first_runs(cli, synthetic, tmp_path, last, message):
    config = recipe(tmp_path, first=TINY_RUN | {"data": [str(synthetic)]}, last=last)
    assert message in cli.error("train", "--config", config, "--out", tmp_path / "run")
    assert not (tmp_path / "run/first").exists()


@pytest.mark.parametrize("name", ["bundled-base", "bundled-lite", "bundled-large"])
def test_each_stage_of_a_shipped_model_takes_only_what_an_earlier_one_made(name):
    made = set()
    for stage, options in read_stages(name).items():
        assert set(re.findall(r"\$\{(\w+)\}", json.dumps(options))) <= made
        assert "extends" not in options or read_recipe(options["extends"])
        made.add(stage)
    assert name.removeprefix("bundled-") in made


def test_models_of_one_form_are_averaged_and_others_are_refused(cli, tmp_path):
    paths = [str(tmp_path / f"{bias}.safetensors") for bias in (1, 4)]
    for path, bias in zip(paths, (1, 4), strict=True):
        model = build_model("lite", {"slim": True})
        model.network.logit.bias.data.fill_(bias)
        save_checkpoint(model, Path(path))
    cli.ok("train", "--config", recipe(tmp_path, mean={"kind": "average", "models": paths}), "--out", tmp_path / "a")
    assert load_checkpoint(tmp_path / "a/mean").network.logit.bias.item() == 2.5

    unlike = recipe(tmp_path, mean={"kind": "average", "models": [paths[0], "lite"]})
    assert "another network" in cli.error("train", "--config", unlike, "--out", tmp_path / "b")


def test_a_collages_points_stay_on_their_people(cli, tmp_path):
    pixels = np.zeros((90, 120, 3), np.uint8)
    heads = [[30, 25], [85, 60]]
    for x, y in heads:
        pixels[y - 7 : y + 7, x - 7 : x + 7] = 255
    write_image(tmp_path / "dots/train/a_RGB.png", pixels)
    write(tmp_path / "dots/train/a_GT.json", json.dumps({"points": heads}))
    source = {"data": str(tmp_path / "dots"), "scale": [0.7, 1.3]}
    pieces = {"kind": "collage", "frames": 6, "size": [240, 200], "most_degrees": 60, "sources": [source]}
    cli.ok("train", "--config", recipe(tmp_path, pieces=pieces), "--out", tmp_path / "run")

    under_points = []
    for sample in open_dataset(tmp_path / "run/pieces/frames").training():
        columns, rows = sample.points().astype(int).T
        under_points += sample.read().rgb[rows, columns, 0].tolist()
    assert len(under_points) > 30
    assert min(under_points) > 200


def test_speckle_roughens_a_collage_and_adds_nobody(cli, tmp_path):
    write_image(tmp_path / "flat/train/a_T.png", np.full((200, 200, 3), 120, np.uint8))
    write(tmp_path / "flat/train/a_GT.json", json.dumps({"points": []}))
    source = {"data": str(tmp_path / "flat"), "scale": [1, 1]}
    smooth = {"kind": "collage", "modality": "thermal", "frames": 3, "size": [96, 96], "sources": [source]}
    config = recipe(tmp_path, smooth=smooth, rough=smooth | {"speckled": 1})
    cli.ok("train", "--config", config, "--out", tmp_path / "run")

    for stage, least, most in (("smooth", 0, 1), ("rough", 5, 80)):
        for sample in open_dataset(tmp_path / "run" / stage / "frames").training():
            assert least <= sample.read().thermal.std() < most
            assert len(sample.points()) == 0


def test_calibrating_gives_each_modality_the_interval_that_holds_there(cli, trained, tmp_path):
    camera = tmp_path / "camera"
    write_synthetic(camera, {"train": 19}, (96, 64), max_people=8, seed=3)
    config = recipe(tmp_path, honest={"kind": "calibrate", "model": str(trained), "cameras": [str(camera)]})
    cli.ok("train", "--config", config, "--out", tmp_path / "run")

    counter = Counter(tmp_path / "run/honest/model.safetensors")
    assert counter.metadata.interval.by_modality.keys() == {"both", "rgb", "thermal"}
    for modality in ("both", "thermal"):
        # Of 19 errors it takes the 18th smallest, which then lies on the interval's very edge.
        assert round(19 * evaluate(counter, camera, split="train", modality=modality).interval_coverage) in (17, 18)
    # Every other frame is by day, and of those ten errors it takes the largest.
    by_day = open_dataset(camera).split("train")[::2]
    counts = np.array([counter.count(rgb=sample.read().rgb).count for sample in by_day])
    errors = np.abs(counts - [len(sample.points()) for sample in by_day]) / (counts + 1) ** (2 / 3)
    assert counter.metadata.interval.by_modality["rgb"] == pytest.approx(errors.max(), rel=1e-3)


def test_mined_squares_show_the_mistakes_and_join_the_next_stages_data(cli, synthetic, tmp_path):
    # Labelled as nobody, so that the people on the right are the model's mistakes.
    scene = synthetic_scene(np.random.default_rng(0), 160, 160, people=8, night=True).thermal
    ground = np.full((160, 480, 3), np.median(scene), np.uint8)
    for name, image in (("haunted", np.hstack([ground, scene])), ("plain", ground)):
        write_image(tmp_path / f"empty/{name}_T.png", image)
        write(tmp_path / f"empty/{name}_GT.json", json.dumps({"points": []}))
    mined = {"kind": "mine", "model": "lite", "data": [str(tmp_path / "empty")], "side": 200}
    taught = TINY_RUN | {"data": [str(synthetic)], "more_data": ["${mined}"]}
    cli.ok("train", "--config", recipe(tmp_path, mined=mined, taught=taught), "--out", tmp_path / "run")

    (square,) = open_dataset(tmp_path / "run/mined/mistakes").split("all")
    assert (square.read().size, len(square.points())) == ((200, 160), 0)
    assert Counter("lite").count_pair(square.read()).count > 0.5 * Counter("lite").count(thermal=scene).count > 1
    datasets = load_checkpoint(tmp_path / "run/taught").metadata.training["datasets"]
    assert [dataset["name"] for dataset in datasets] == [synthetic.name, "mistakes"]


def test_the_textured_square_is_gravel_and_not_a_fence(cli, tmp_path):
    picture = np.full((160, 640, 3), 128, np.uint8)
    picture[:, :160] = 255 * (np.arange(160) // 4 % 2)[:, None]
    gravel = np.random.default_rng(0).integers(64, 192, (40, 40, 1), np.uint8).repeat(4, 0).repeat(4, 1)
    picture[:, 480:] = gravel
    for name, image in (("yard", picture), ("plain", np.full_like(picture, 128))):
        write_image(tmp_path / f"empty/{name}_T.png", image)
        write(tmp_path / f"empty/{name}_GT.json", json.dumps({"points": []}))
    stage = {"kind": "textures", "data": [str(tmp_path / "empty")], "side": 160}
    cli.ok("train", "--config", recipe(tmp_path, busy=stage), "--out", tmp_path / "run")

    (square,) = open_dataset(tmp_path / "run/busy/textures").split("all")
    assert 25 < square.read().thermal.std() < 45 and not len(square.points())


def detections(*scores):
    return Detections(np.full((len(scores), 4), 0.5), np.array(scores))


@pytest.mark.parametrize(
    ("opinions", "people"),
    [
        ([detections(0.99, 0.9, 0.4)], 2),
        ([detections(0.9), detections(0.9, 0.9, 0.9, 0.7)], 3),
        ([detections(0.9, 0.7)], None),
        ([detections(0.4)], None),
        ([detections(*[0.9] * 17)], None),
    ],
    ids=["sure", "the fuller image", "in doubt", "nobody found", "a crowd"],
)
def test_a_frame_is_labelled_only_where_the_detector_is_sure(opinions, people):
    sure = Detect(data=[]).sure_people(opinions)
    assert (sure and len(sure.scores)) == people


def test_a_detections_point_lies_a_tenth_down_its_box():
    box = Detections(np.array([[0.25, 0.5, 0.1, 0.4]]), np.array([0.9]))
    assert box.points((400, 200), 0.1) == pytest.approx(np.array([[100, 68]]))


@pytest.mark.slow
def test_the_real_detector_finds_close_people_and_its_labels_say_so(cli, real_data, tmp_path):
    samples = [sample for sample in open_dataset(real_data("penn-fudan")).split("val") if len(sample.points()) == 1][:3]
    for sample in samples:
        write(tmp_path / "photos/train" / sample.rgb.name, sample.rgb.read_bytes())
    config = recipe(tmp_path, found={"kind": "detect", "data": [str(tmp_path / "photos")], "most_doubtful": 99})
    cli.ok("train", "--config", config, "--out", tmp_path / "run")

    for sample in samples:
        label = json.loads((tmp_path / f"run/found/frames/photos-{sample.id}_GT.json").read_text())
        assert "model-labelled" in label["origin"]
        assert np.linalg.norm(label["points"] - sample.points()[0], axis=1).min() < 25
