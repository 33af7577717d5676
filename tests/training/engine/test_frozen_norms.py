import torch
from safetensors.torch import load_file

from heatcount.bundled import LITE_CHECKPOINT
from tests.support import QUICK


def test_frozen_norms_keep_their_statistics_and_still_learn(cli, synthetic, tmp_path):
    before, changed = load_file(LITE_CHECKPOINT), {}
    for share in (0, 0.5):
        options = ["--init", "lite", "--steps", "2", "--set", f"freeze_norm_from={share}"]
        # With validation images, the starting weights would be kept unless two steps happen to improve on them.
        cli.ok("train", synthetic / "train", *QUICK, *options, "--out", tmp_path / str(share))
        after = load_file(tmp_path / str(share) / "model.safetensors")
        changed[share] = {name.rpartition(".")[2] for name in before if not torch.equal(before[name], after[name])}
    assert changed[0] == {"weight", "bias"}
    assert changed[0.5] >= {"running_mean", "running_var"}
