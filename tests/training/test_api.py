import shutil

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import heatcount
from heatcount import HeatcountError
from heatcount.training import CountingDataset
from tests.support import rgbtcc_sample, write

QUICK = {"pretrained": False, "batch_size": 2, "crop": 64, "device": "cpu"}


def test_train_and_evaluate_give_what_the_commands_give(cli, synthetic, trained, tmp_path):
    steps = []
    dataset = heatcount.open_dataset(synthetic)
    run = heatcount.training.train(dataset, out=tmp_path / "<b>", steps=12, on_progress=steps.append, **QUICK)
    assert run.model.read_bytes() == (trained / "model.safetensors").read_bytes()
    assert len(steps) == 12
    assert "&lt;b&gt;" in run._repr_html_()
    assert f"<td>{run.summary['best']['sets']['synthetic']['rmse']:.2f}</td>" in run._repr_html_()

    result = heatcount.evaluate(run, synthetic)
    assert result.game == cli.json("evaluate", synthetic, "--model", trained)["game"]
    assert result == heatcount.evaluate(heatcount.Counter(run), dataset.split("test"))
    assert len(heatcount.evaluate(None, dataset, split="val").rows()) == 3
    assert f"<td>all</td><td>4</td><td>{result.game[0]:.2f}</td>" in result._repr_html_()
    with pytest.raises(HeatcountError, match="stepz: there is no such setting"):
        heatcount.training.train(synthetic, out=tmp_path / "other", stepz=3, init=run)


@pytest.mark.slow
def test_an_export_stands_for_its_file(synthetic, trained, tmp_path):
    exported = heatcount.export.export(trained, tmp_path / "model.onnx", calibration=synthetic)
    assert exported["checked_on"] == "calibration data"
    assert "<td>yes</td>" in exported._repr_html_()
    wanted = heatcount.evaluate(trained, synthetic).game
    assert heatcount.evaluate(exported, synthetic).game == pytest.approx(wanted, rel=1e-3)


def test_an_export_overwrites_no_input(cli, synthetic, trained, tmp_path):
    model = shutil.copy(trained / "model.safetensors", tmp_path)
    (tmp_path / "link.onnx").symlink_to(model)
    label = next(synthetic.glob("train/*.json"))
    notes = write(tmp_path / "notes.plan.json", "{}")
    plan = ["export", model, "--format", "tensorrt-rtx", "--calibration", synthetic, "--out", tmp_path / "new.plan"]
    for command in (
        ["export", model, "--out", tmp_path / "link.onnx"],
        [*plan, "--timing-cache", model],
        [*plan, "--timing-cache", label],
        [*plan, "--timing-cache", tmp_path / "new.plan.json"],
        [*plan[:-1], tmp_path / "notes.plan"],
    ):
        assert "would overwrite" in cli.error(*command)
    assert notes.read_text() == "{}"


def test_a_count_shows_itself(pair_files):
    result = heatcount.Counter().count(*pair_files)
    assert f"<p>{result.count:.1f} people" in result._repr_html_()
    assert 'src="data:image/png;base64,iVBOR' in result._repr_html_()


def test_a_plain_data_loader_stacks_the_items(tmp_path):
    rgbtcc_sample(tmp_path / "train", 1, [(20, 12), (44, 36)])
    rgbtcc_sample(tmp_path / "train", 2, [])
    (batch,) = DataLoader(CountingDataset(tmp_path), batch_size=2)
    assert (batch["id"], batch["count"].tolist()) == (["1", "2"], [2, 0])
    pixels = heatcount.open_dataset(tmp_path).split("train")[0].read().thermal
    assert np.allclose(batch["thermal"][0].permute(1, 2, 0) * 255, pixels)
    assert batch["density"].shape == (2, 1, 6, 8)
    assert batch["density"].sum((1, 2, 3)).tolist() == pytest.approx([2, 0])
    assert set(batch["density"][0].flatten().topk(2).indices.tolist()) == {1 * 8 + 2, 4 * 8 + 5}
    assert batch["points"][1].isnan().all()
    assert CountingDataset(tmp_path, size=(32, 96))[0]["points"].tolist() == [[10, 24], [22, 72]]


def test_the_data_set_follows_the_protocol_and_torchs_seed(cli, synthetic):
    split = cli.json("split", synthetic, "--labeled", "25%")
    labeled = CountingDataset(synthetic, labeled="25%", crop=64)
    unlabeled = CountingDataset(synthetic, labeled="25%", unlabeled=True)
    assert [item["id"] for item in labeled] == split["labeled"]
    assert [item["id"] for item in unlabeled] == split["unlabeled"]
    assert set(unlabeled[0]) == {"id", "rgb", "thermal"}
    crops = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        (batch,) = DataLoader(labeled, batch_size=5)
        assert batch["density"].sum((1, 2, 3)).tolist() == pytest.approx(batch["count"].tolist(), abs=1e-4)
        crops.append(batch["rgb"])
    assert crops[0].shape == (5, 3, 64, 64)
    assert torch.equal(crops[0], crops[1]) and not torch.equal(crops[0], crops[2])
    with pytest.raises(HeatcountError, match="has no unlabelled images"):
        CountingDataset(synthetic, unlabeled=True)


def test_a_recipe_with_stages_runs_from_python_and_the_command_line(cli, synthetic, tmp_path):
    recipe = write(tmp_path / "stages.yaml", "stages:\n  first: {steps: 1}\n")
    run = heatcount.training.train(synthetic, out=tmp_path / "run", config=recipe, **QUICK)
    assert run.model == tmp_path / "run/first/model.safetensors"
    same_flags = ["--no-pretrained", "--batch-size", 2, "--crop", 64]
    said = cli.ok("train", synthetic, "--config", recipe, *same_flags, "--out", run.folder, "--resume").out
    assert said == f"The last stage made {run.model}\n"
