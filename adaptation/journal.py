"""The folder of an adaptation: its clock, and what it has decided so far, so that it can be resumed."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_json
from heatcount.training.engine.run_folder import RunFolder

FORMAT_VERSION = 1


class Journal:
    def __init__(self, folder: Path, started: float) -> None:
        """`started` is the `time.monotonic()` from which this process's time counts."""
        self.path = folder / "adaptation.json"
        self.model = folder / "model.onnx"
        self.checkpoint = folder / "model.safetensors"
        self.work = folder / "adaptation-work"
        self._started = started
        self._record: dict[str, Any] = {}

    @contextmanager
    def opened(self, inputs: dict[str, Any]) -> Iterator[None]:
        """Begin, or go on where an adaptation of the same `inputs` stopped. Anything else here is left alone."""
        folder = self.path.parent
        with RunFolder(folder).claimed():
            if self.path.exists():
                self._read(inputs)
            elif taken := [path for path in (self.model, self.checkpoint, self.work) if path.exists()]:
                raise HeatcountError(f"{taken[0]} exists, and would be overwritten. Choose another --out.")
            else:
                self._record = {"format_version": FORMAT_VERSION, "inputs": inputs, "seconds": 0}
            yield

    @property
    def seconds(self) -> float:
        """Spent so far, in this process and on the finished stages of earlier ones."""
        return time.monotonic() - self._started

    def once(self, name: str, work: Callable[[], Any]) -> Any:
        """The JSON value that `work` gives. A resumed adaptation gets the same one back without the work."""
        if name not in self._record:
            self._record[name] = work()
            self._write()
        return self._record[name]

    def _write(self) -> None:
        self._record["seconds"] = self.seconds
        write_json(self.path, self._record)

    def _read(self, inputs: dict[str, Any]) -> None:
        try:
            self._record = json.loads(read_text(self.path))
            check_format_version(self._record["format_version"], FORMAT_VERSION, self.path)
            changed = [name for name, value in inputs.items() if self._record["inputs"][name] != value]
            self._started -= self._record["seconds"]
        except (ValueError, KeyError, TypeError) as error:
            raise HeatcountError(f"{self.path} is damaged. Choose another --out.") from error
        if changed:
            raise HeatcountError(
                f"{self.path.parent} holds an adaptation that differs in its {' and '.join(changed)}. "
                "Choose another --out."
            )
