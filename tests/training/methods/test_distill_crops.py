import json

import pytest
import torch

from heatcount import Counter
from heatcount.training.checkpoint import read_metadata, save_checkpoint
from heatcount.training.lineage import lessons_of
from heatcount.training.models.model import build_model
from tests.support import QUICK


def constant_model(path, people_in_cell):
    model = build_model("lite", {"slim": True})
    model.network.logit.weight.data.zero_()
    model.network.logit.bias.data.fill_(torch.tensor(people_in_cell).expm1().log())
    save_checkpoint(model, path)
    return path


def test_the_student_is_held_to_the_mean_of_its_teachers_maps(cli, synthetic, tmp_path):
    student = constant_model(tmp_path / "student.safetensors", 0.5)
    teachers = [constant_model(tmp_path / f"{people}.safetensors", people) for people in (0.1, 0.3)]
    options = ["--init", student, "--method", "distill-crops", "--loss", "l2", "--steps", "1"]
    for teacher in teachers:
        options += ["--teacher", teacher]
    cli.ok("train", synthetic, *QUICK, *options, "--out", tmp_path / "run")
    (losses,) = json.loads((tmp_path / "run/metrics.json").read_text())["losses"]
    # A crop of 64 pixels has 64 cells, and each is 0.5 - 0.2 people off.
    assert losses["distillation"] == pytest.approx(64 * 0.3, rel=1e-4)


def test_the_default_model_teaches_mosaics_and_the_student_records_what_it_knew(cli, synthetic, tmp_path):
    options = ["--method", "distill-crops", "--set", "augment=mosaic", "--steps", "2"]
    cli.ok("train", synthetic, *QUICK, *options, "--out", tmp_path)
    assert set(lessons_of(Counter().metadata)) < set(lessons_of(read_metadata(tmp_path)))
