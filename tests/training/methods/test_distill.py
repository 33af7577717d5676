import json

import numpy as np
import pytest
import torch
import yaml

from heatcount import Counter
from heatcount.bundled import BUNDLED_ONNX
from heatcount.data import open_dataset
from heatcount.imaging.pair import Pair
from heatcount.training.augment import build_augmentation
from heatcount.training.augment.geometry import move_points
from heatcount.training.data.batches import Images, Step
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.losses import build_loss
from heatcount.training.methods.distill import Distill, DistillOptions
from heatcount.training.models.model import build_model
from heatcount.training.teachers.maps import TeacherMap, combine, load_maps
from tests.support import QUICK, TINY_TRANSFORMER, save_and_stop, small_network_for


@pytest.mark.parametrize(("up_from", "expected"), [(0.35, [0, 1, 1, 2]), (0.15, [1, 1, 2, 2]), (0.7, [0, 0, 1, 1])])
def test_blobs_become_whole_people_and_haze_goes(up_from, expected):
    density = np.full((20, 40), 0.0005, np.float32)
    for column, people in ((5, 0.2), (15, 0.6), (25, 1.3), (35, 1.5)):
        density[10, column] = people
    rounded = combine([density], (320, 160), whole_people=True, rounded_up_from=up_from).cells[..., 0]
    assert rounded.reshape(20, 4, 10).sum((0, 2)).tolist() == pytest.approx(expected, abs=1e-5)
    assert not rounded[:5].any()


def test_confidence_falls_only_where_opinions_differ():
    first, second = np.zeros((2, 10, 20), np.float32)
    first[5, 3] = second[5, 3] = first[5, 15] = 1
    cells = combine([first, second], (160, 80), whole_people=False).cells
    assert cells[5, 3].tolist() == [1, 1]
    # They count 1 and 0 there: a deviation of 0.5, against the mean of 0.5 and a quarter of a person.
    assert cells[5, 15].tolist() == pytest.approx([0.5, 1 / 3])


@pytest.mark.parametrize(
    ("name", "options"), [("robust", {"tilt": 0.5, "empty": 0.1, "on_person": 1}), ("benchmark", {"least_weight": 0.1})]
)
def test_the_teachers_map_follows_every_crop(name, options):
    cells = np.zeros((12, 16, 2), np.float32)
    cells[5, 7, 0] = 1
    teacher, head = TeacherMap(cells, (128, 96)), np.array([[60.0, 44.0]])
    pair, augment, compared = Pair(np.zeros((96, 128, 3), np.uint8), None), build_augmentation(name, options), 0
    for seed in range(60):
        crop = augment(pair, head, 64, np.random.default_rng(seed))
        people = teacher.in_crop(crop.transform, 64)[0]
        if crop.transform is None:
            assert not people.any()
        elif len(crop.points) and ((crop.points > 14) & (crop.points < 50)).all():
            centre = [np.average(axis + 0.5, weights=people) for axis in np.indices(people.shape)[::-1]]
            assert centre == pytest.approx(crop.points[0], abs=0.6)
            assert people.sum() == pytest.approx(1, abs=0.3)
            compared += 1
    assert compared > 10


def test_a_cached_view_keeps_its_people_under_its_transform():
    image = np.zeros((96, 128, 3), np.uint8)
    image[26:34, 36:44] = 255
    augment = build_augmentation("robust", {"black_hot": 0, "false_colour": 0})
    for number in range(6):
        view, transform = augment.whole_view(Pair(None, image), number, np.random.default_rng(number))
        mark = view.thermal[..., 0] > np.ptp(view.thermal) / 2 + view.thermal.min()
        centre = [(axis + 0.5)[mark].mean() for axis in np.indices(mark.shape)[::-1]]
        assert move_points(np.array([[40.0, 30.0]]), transform)[0] == pytest.approx(centre, abs=0.7)
        assert (centre[0] > view.size[0] / 2) == (number % 2 == 1)


def test_cells_without_confidence_teach_nothing():
    method = Distill(build_model("large", {"backbone": TINY_TRANSFORMER}), build_loss("poisson", {}), DistillOptions())
    images = Images(*torch.randint(256, (2, 1, 48, 48, 3)))
    gradients = []
    for confidence in (0, 0.5, 1):
        taught = torch.stack([torch.full((1, 48, 48), 0.001), torch.full((1, 48, 48), confidence)], dim=1)
        method.zero_grad()
        method(Step(0, 0, None, images, taught=taught))["distillation"].backward()
        gradients.append(method.student.network.logit.bias.grad.item())
    assert gradients[2] < 0
    assert gradients[:2] == pytest.approx([0, gradients[2] / 2])


def test_an_onnx_file_teaches_and_is_asked_once(cli, synthetic, tmp_path, monkeypatch):
    teacher = tmp_path / "teacher.onnx"
    teacher.write_bytes(BUNDLED_ONNX.read_bytes())
    options = ["--teacher", teacher, "--set", "method_options.whole_people=false", "--steps", "2"]
    with monkeypatch.context() as patched:
        patched.setattr(RunFolder, "save_state", save_and_stop)
        assert cli.run("train", synthetic, *QUICK, *options, "--set", "save_every=1", "--out", tmp_path / "run").code
    maps, counter = load_maps(tmp_path / "run/teacher-maps.npz"), Counter(runtime="onnxruntime")
    wanted = [counter.count_pair(sample.read()).count for sample in open_dataset(synthetic).training()]
    assert [each.cells[..., 0].sum() for each in maps] == pytest.approx(wanted, abs=1e-3)

    teacher.unlink()
    summary = cli.json("train", "--out", tmp_path / "run", "--resume")
    assert (summary["method"], summary["steps"]) == ("distill", 2)


def test_without_a_teacher_it_trains_large_on_the_runs_own_labels(cli, synthetic, tmp_path):
    opinions = "method_options={heads: 2, mirror: true, modalities: true}"
    options = [*small_network_for("distill"), "--set", opinions, "--labeled", "25%", "--steps", "2"]
    cli.ok("train", synthetic, *QUICK, *options, "--out", tmp_path)
    teachers = [yaml.safe_load((tmp_path / f"teacher-{head}/settings.yaml").read_text()) for head in (1, 2)]
    assert [(each["arch"], each["seed"], each["init"]) for each in teachers] == [("large", 0, None), ("large", 1, None)]
    splits = [json.loads((run / "split.json").read_text()) for run in (tmp_path, tmp_path / "teacher-1")]
    assert splits[0] == splits[1]
    assert min(each.cells[..., 1].min() for each in load_maps(tmp_path / "teacher-maps.npz")) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--teacher", "absent.onnx"], "does not exist"),
        (["--teacher", "bundled", "--method", "ranking"], "Only distill"),
    ],
)
def test_a_teacher_that_cannot_be_used_is_refused(cli, synthetic, tmp_path, options, message):
    assert message in cli.error("train", synthetic, *QUICK, "--labeled", "25%", *options, "--out", tmp_path)
