import json

import numpy as np
import pytest

from heatcount import Counter
from heatcount.adaptation.level import leveled
from heatcount.data import open_dataset
from heatcount.data.synthetic import synthetic_scene
from heatcount.training.checkpoint import find_checkpoint, save_checkpoint
from tests.support import write, write_image


def crowd_after_leveling(folder, share):
    """The count of a packed frame, before and after leveling on labels that mark `share` of the first count."""
    frame = synthetic_scene(np.random.default_rng(0), 192, 192, 70, night=True).thermal
    before = Counter().count(thermal=frame).count
    marked = round(share * before)
    write_image(folder / "site/0_T.png", frame)
    write(folder / "site/0_GT.json", json.dumps({"points": [[9, 9]] * marked}))
    model = leveled(find_checkpoint("bundled"), Counter(), open_dataset(folder / "site").training())
    save_checkpoint(model, folder / "leveled.safetensors")
    return before, marked, Counter(folder / "leveled.safetensors").count(thermal=frame).count


@pytest.mark.parametrize("share", [0.85, 1.15])
def test_it_then_counts_nearly_as_many_as_the_labels_mark(tmp_path, share):
    before, marked, after = crowd_after_leveling(tmp_path, share)
    assert abs(before - marked) > 2
    # Not all the way, for softplus is an exponential only where a cell holds little.
    assert abs(after - marked) <= 1


@pytest.mark.slow
def test_labels_that_are_far_off_move_it_only_so_far(tmp_path):
    before, _, after = crowd_after_leveling(tmp_path, 5)
    assert 1.15 * before < after < 1.7 * before
