import pytest
import torch

from heatcount import HeatcountError
from heatcount.training.config.settings import read_recipe, validate_settings
from heatcount.training.data.batches import Target
from heatcount.training.engine import replicas
from heatcount.training.engine.loop import train
from heatcount.training.recipes import shipped_recipes

QUICK = {"pretrained": False, "steps": 3, "batch_size": 1, "crop": 32, "validate_from": 1, "device": "cpu"}


class Recorder(torch.nn.Linear):
    def forward(self, target):
        self.points, self.computed_in = target.points, super().forward(target.points).dtype


def test_mixed_precision_leaves_the_labels_exact():
    recorder = Recorder(2, 2)
    with replicas.launched("cpu", "bf16-mixed") as fabric:
        fabric.setup(recorder)(Target(torch.tensor([[301.25, 257.0]]), torch.ones(1), 480))
    assert recorder.points.tolist() == [[301.25, 257.0]]
    assert recorder.computed_in == torch.bfloat16


def test_the_fastest_precision_follows_a_run_to_a_machine_without_bfloat16(synthetic, tmp_path, monkeypatch):
    settings = validate_settings(QUICK | {"data": str(synthetic), "precision": "fastest"})
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert train(settings, tmp_path, should_stop=lambda: True)["stopped"]
    assert read_recipe(tmp_path / "settings.yaml")["precision"] == "bf16-mixed"

    with pytest.raises(HeatcountError, match="precision was bf16-mixed, not 32"):
        train(settings.model_copy(update={"precision": "32"}), tmp_path, resume=True)

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert train(settings, tmp_path, resume=True)["steps"] == 3
    assert read_recipe(tmp_path / "settings.yaml")["precision"] == "32"


def test_no_shipped_recipe_makes_a_cpu_emulate_bfloat16():
    for name, path in shipped_recipes().items():
        assert "bf16-mixed" not in path.read_text(), name
