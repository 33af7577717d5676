"""The models that a server is told to serve, and their names."""

from collections.abc import Sequence
from pathlib import Path

from heatcount.bundled import BUNDLED_NAME
from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter


def load_models(
    models: Sequence[str] | None, device: str = "auto", runtime: str = "auto", threads: int | None = None
) -> dict[str, Counter]:
    """Each is `MODEL` or `NAME=MODEL`. The bundled one, which is served if none is given, is named `default`."""
    named: dict[str, str] = {}
    for text in models or [BUNDLED_NAME]:
        name, equals, model = text.partition("=")
        if not equals or Path(text).exists():
            model = text
            name = "default" if text == BUNDLED_NAME else Path(text).resolve().stem
        if name in named:
            raise HeatcountError(f"Two models would be called '{name}'. Name them: --model NAME={model}")
        named[name] = model
    return {name: Counter(model, device=device, runtime=runtime, threads=threads) for name, model in named.items()}
