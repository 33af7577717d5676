"""Writing the data sets that stages make, in RGBT-CC's layout."""

from pathlib import Path

import numpy as np

from heatcount.files import write_bytes, write_json
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import encode_image


def write_sample(folder: Path, name: str, pair: Pair, points: np.ndarray | None, origin: str) -> None:
    """`points` is `[people, 2]` x, y in the frame's pixels, or None. `origin` says in the file who made them."""
    for image, tag in ((pair.rgb, "RGB"), (pair.thermal, "T")):
        if image is not None:
            write_bytes(folder / f"{name}_{tag}.jpg", encode_image(image, ".jpg"))
    label = folder / f"{name}_GT.json"
    if points is None:
        label.unlink(missing_ok=True)
    else:
        write_json(label, {"points": points.round(1).tolist(), "count": len(points), "origin": origin})
