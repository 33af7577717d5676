"""Small random inputs for the contracts."""

import torch

from heatcount.training.data.batches import Images, Target


def random_images(height: int, width: int, batch: int = 2) -> Images:
    """Noise as `[batch, height, width, 3]` uint8. The same size always gives the same images."""
    generator = torch.Generator().manual_seed(height)
    return Images(*torch.randint(256, (2, batch, height, width, 3), dtype=torch.uint8, generator=generator))


def target(*points: tuple[float, float]) -> Target:
    """A crop's people, each as x, y in its pixels."""
    return Target(torch.tensor(points).float().reshape(-1, 2), torch.ones(len(points)), 480)


def require(condition: object, broken: str) -> None:
    """As `assert`, which `python -O` would leave out."""
    if not condition:
        raise AssertionError(broken)
