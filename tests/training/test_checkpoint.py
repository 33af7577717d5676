import json

import pytest
from safetensors.torch import load_file, save_file

from heatcount import HeatcountError
from heatcount.training.checkpoint import load_checkpoint, read_metadata
from tests.support import write


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade heatcount"),
        ({"stride": "wide"}, "damaged metadata"),
        ({"options": {"width": 8}}, "do not fit"),
        (None, "no heatcount metadata"),
    ],
)
def test_a_checkpoint_that_cannot_be_rebuilt_says_why(trained, tmp_path, changes, message):
    metadata = changes and {"heatcount": json.dumps(read_metadata(trained).model_dump() | changes)}
    save_file(load_file(trained / "model.safetensors"), tmp_path / "changed.safetensors", metadata)
    with pytest.raises(HeatcountError, match=message):
        load_checkpoint(tmp_path / "changed.safetensors")


def test_half_a_checkpoint_is_named(trained, tmp_path):
    half = write(tmp_path / "half.safetensors", (trained / "model.safetensors").read_bytes()[:1_000_000])
    with pytest.raises(HeatcountError, match=r"half\.safetensors is not a whole"):
        load_checkpoint(half)
