"""Bringing a pair to a size that its model takes."""

import numpy as np

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Size
from heatcount.inference.metadata import Channels, ModelMetadata


def shrunk(pair: Pair, metadata: ModelMetadata) -> Pair:
    """Both images at the frame's size, resized in proportion if the model takes nothing that large."""
    longest = metadata.preprocessing.working_side or metadata.preprocessing.max_side
    if metadata.sizes:
        width, height = pair.size
        widest, highest = metadata.sizes.largest
        long_side = max(width, height)
        longest = min(longest, long_side * widest // width, long_side * highest // height)
    return pair.fitted(longest)


def padded(pair: Pair, metadata: ModelMetadata) -> tuple[Image, Image]:
    """A `shrunk` pair as the model's inputs. A small frame is padded, since upsampling would change people's size."""
    width, height = pair.size
    least_width, least_height = metadata.sizes.smallest if metadata.sizes else pair.size
    if width >= least_width and height >= least_height:
        return pair.filled()
    size = max(width, least_width), max(height, least_height)
    normalization = metadata.preprocessing.normalization
    return _on_canvas(pair.rgb, size, normalization.rgb_mean), _on_canvas(
        pair.thermal, size, normalization.thermal_mean
    )


def _on_canvas(image: Image | None, size: Size, mean: Channels) -> Image:
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    if image is not None:
        # The colour that normalises to zero, which is what a convolution sees past any edge.
        canvas[...] = np.rint(255 * np.array(mean))
        canvas[: image.shape[0], : image.shape[1]] = image
    return canvas
