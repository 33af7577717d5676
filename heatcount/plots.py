"""Charts, as PNG files. Users' text is never read as mathematics."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

_MOST_POINTS = 2000
_MOST_LINES = 10


class Timeline:
    """Counts over time in constant memory: past a limit, neighbouring points merge, and keep their extremes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._per_bin = list(names[:_MOST_LINES]), 1
        self._bins: list[np.ndarray] = []

    def add(self, seconds: float, counts: Sequence[float]) -> None:
        values = np.array([seconds, *counts[:_MOST_LINES]])
        point = np.array([np.ones_like(values), values, values, values])
        if self._bins and self._bins[-1][0, 0] < self._per_bin:
            self._bins[-1] = _merged(self._bins[-1], point)
            return
        if len(self._bins) == _MOST_POINTS:
            self._bins, self._per_bin = list(map(_merged, self._bins[::2], self._bins[1::2])), 2 * self._per_bin
        self._bins.append(point)

    def png(self) -> bytes:
        sizes, sums, lows, highs = np.array(self._bins).transpose(1, 2, 0)
        means, figure = sums / sizes, Figure((9, 4), layout="constrained")
        axes, lines = figure.subplots(), []
        for row in range(1, len(means)):
            lines += axes.plot(means[0], means[row], marker="." if len(self._bins) < 60 else "")
            axes.fill_between(means[0], lows[row], highs[row], color=lines[-1].get_color(), alpha=0.25, linewidth=0)
        axes.set(xlabel="Time, s", ylabel="People", ylim=(0, max(1, 1.05 * highs[1:].max())))
        axes.grid(alpha=0.3)
        if len(lines) > 1:
            for text in figure.legend(lines, self._names, loc="outside right upper").get_texts():
                text.set_parse_math(False)
        return _png(figure)


def plot_predictions(actual: Sequence[float], predicted: Sequence[float]) -> bytes:
    figure, most = Figure((5, 4.6), layout="constrained"), 1.05 * max(1, *actual, *predicted)
    axes = figure.subplots()
    axes.plot([0, most], [0, most], color="grey", linewidth=1)
    axes.scatter(actual, predicted, s=18, alpha=0.7, color="#d9480f", clip_on=False)
    axes.set(xlabel="True count", ylabel="Predicted count", xlim=(0, most), ylim=(min(0, *predicted), most), aspect=1)
    axes.grid(alpha=0.3)
    return _png(figure)


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([*(first[:2] + second[:2]), np.minimum(first[2], second[2]), np.maximum(first[3], second[3])])


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()
