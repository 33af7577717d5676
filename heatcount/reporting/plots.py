"""Charts, as PNG files. Users' text is never read as mathematics."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from heatcount.imaging.own_files import marked

_MOST_POINTS = 2000
_MOST_LINES = 10
_MARKED_UNDER = 60
_DPI = 130
_TIMELINE_INCHES = (9, 4)


class Timeline:
    """Counts over time in constant memory: past a limit, neighbouring points merge, and keep their extremes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names[:_MOST_LINES])
        self._per_bin = 1
        self._bins: list[np.ndarray] = []
        """Each is `[4, 1 + lines]`: the number, sum, least and most of its times and of each line's counts."""

    def add(self, seconds: float, counts: Sequence[float]) -> None:
        """One count for each name."""
        values = np.array([seconds, *counts[:_MOST_LINES]])
        point = np.array([np.ones_like(values), values, values, values])
        if self._bins and self._bins[-1][0, 0] < self._per_bin:
            self._bins[-1] = _merged(self._bins[-1], point)
            return
        if len(self._bins) == _MOST_POINTS:
            self._bins = list(map(_merged, self._bins[::2], self._bins[1::2]))
            self._per_bin *= 2
        self._bins.append(point)

    def png(self) -> bytes:
        """Each line's mean, in a band from its least to its most."""
        sizes, sums, lows, highs = np.array(self._bins).transpose(1, 2, 0)
        times, *means = sums / sizes
        figure = Figure(_TIMELINE_INCHES, layout="constrained")
        axes = figure.subplots()
        marker = "." if len(self._bins) < _MARKED_UNDER else ""
        lines = []
        for mean, low, high in zip(means, lows[1:], highs[1:], strict=True):
            lines += axes.plot(times, mean, marker=marker)
            axes.fill_between(times, low, high, color=lines[-1].get_color(), alpha=0.25, linewidth=0)
        axes.set(xlabel="Time, s", ylabel="People", ylim=(0, max(1, 1.05 * highs[1:].max())))
        axes.grid(alpha=0.3)
        if len(lines) > 1:
            for text in figure.legend(lines, self._names, loc="outside right upper").get_texts():
                text.set_parse_math(False)
        return _png(figure)


def plot_predictions(actual: Sequence[float], predicted: Sequence[float]) -> bytes:
    """A point for each image, beside the line on which it would be right."""
    most = 1.05 * max(1, *actual, *predicted)
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, most], [0, most], color="grey", linewidth=1)
    axes.scatter(actual, predicted, s=18, alpha=0.7, color="#d9480f", clip_on=False)
    axes.set(xlabel="True count", ylabel="Predicted count", xlim=(0, most), ylim=(min(0, *predicted), most), aspect=1)
    axes.grid(alpha=0.3)
    return _png(figure)


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sizes, sums = first[:2] + second[:2]
    return np.array([sizes, sums, np.minimum(first[2], second[2]), np.maximum(first[3], second[3])])


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=_DPI)
    return marked(content.getvalue())
