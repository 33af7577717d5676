"""Bringing a pair to a size that its model takes."""

import numpy as np

from heatcount.images import Image
from heatcount.metadata import ModelMetadata
from heatcount.pairs import Pair


def shrunk(pair: Pair, metadata: ModelMetadata) -> Pair:
    """Both images at the frame's size, scaled down in proportion if the model takes nothing that large."""
    longest = metadata.preprocessing.max_side
    if metadata.sizes:
        long, (widest, highest), (width, height) = max(pair.size), metadata.sizes.largest, pair.size
        longest = min(longest, long * widest // width, long * highest // height)
    return pair.fitted(longest)


def padded(pair: Pair, metadata: ModelMetadata) -> tuple[Image, Image]:
    """A shrunk pair as the model's inputs. Enlarging would change people's size, so a small frame is padded instead."""
    width, height = pair.size
    least_width, least_height = metadata.sizes.smallest if metadata.sizes else pair.size
    if width >= least_width and height >= least_height:
        return pair.filled()
    means = metadata.preprocessing.normalization.rgb_mean, metadata.preprocessing.normalization.thermal_mean
    rgb, thermal = np.zeros((2, max(height, least_height), max(width, least_width), 3), np.uint8)
    for canvas, image, mean in zip((rgb, thermal), (pair.rgb, pair.thermal), means, strict=True):
        if image is not None:
            # The colour that normalises to zero, which is what a convolution sees past any edge.
            canvas[...] = np.rint(255 * np.array(mean))
            canvas[:height, :width] = image
    return rgb, thermal
