import numpy as np

from heatcount.training.augment import haze


def stripes():
    image = np.full((160, 160, 3), 20, np.uint8)
    image[:, np.arange(160) % 32 >= 16] = 235
    return image


def contrast(rows):
    is_bright = np.arange(160) % 32 >= 16
    return rows[:, is_bright].mean() - rows[:, ~is_bright].mean()


def hazy_stripes():
    return [haze.in_haze(stripes(), np.random.default_rng(seed)) for seed in range(30)]


def test_haze_lowers_the_contrast_and_most_in_the_distance(monkeypatch):
    monkeypatch.setattr(haze, "_STRETCHED_SHARE", 0)
    images = hazy_stripes()
    assert all(20 < contrast(image) < 0.85 * contrast(stripes()) for image in images)
    assert sum(contrast(image[:16]) < contrast(image[-16:]) for image in images) >= 27


def test_some_crops_are_stretched_as_counting_would_and_some_stay_flat():
    contrasts = np.array([contrast(image) for image in hazy_stripes()])
    assert (contrasts > 120).sum() >= 10
    assert (contrasts < 80).sum() >= 3
