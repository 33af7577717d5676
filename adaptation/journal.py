"""The folder of an adaptation: its clock, and what it has decided so far, so that it can be resumed."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_json
from heatcount.training.engine.run_folder import RunFolder
from heatcount.work import Work

FORMAT_VERSION = 2


class Journal:
    def __init__(self, folder: Path, started: float) -> None:
        """`started` is the `time.monotonic()` from which this process's time counts."""
        self.path = folder / "adaptation.json"
        self.model = folder / "model.onnx"
        self.checkpoint = folder / "model.safetensors"
        self.work = folder / "adaptation-work"
        self.model_labels = self.work / "model-labelled"
        self._started = started
        self._record: dict[str, Any] = {}

    @contextmanager
    def opened(self, inputs: Work) -> Iterator[None]:
        """Begin, or go on where an adaptation of the same `inputs` stopped. Anything else here is left alone."""
        folder = self.path.parent
        with RunFolder(folder).claimed():
            if self.path.exists():
                self._read(inputs)
            elif taken := [path for path in (self.model, self.checkpoint, self.work) if path.exists()]:
                raise HeatcountError(f"{taken[0]} exists, and would be overwritten. Choose another --out.")
            else:
                self._begin(inputs)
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

    def discard_model(self) -> None:
        self.model.unlink(missing_ok=True)
        self.checkpoint.unlink(missing_ok=True)

    def _begin(self, inputs: Work) -> None:
        self._record = {"format_version": FORMAT_VERSION, "inputs": inputs.settings, "seconds": 0}

    def _write(self) -> None:
        self._record["seconds"] = self.seconds
        write_json(self.path, self._record)

    def _read(self, inputs: Work) -> None:
        try:
            self._record = json.loads(read_text(self.path))
            version = self._record["format_version"]
            check_format_version(version, FORMAT_VERSION, self.path)
            inputs.check_same(self._record["inputs"], self.path.parent, "Choose another --out.")
            spent = float(self._record["seconds"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise HeatcountError(f"{self.path} is damaged. Choose another --out.") from error
        if version == 1 and "result" not in self._record:
            # Its unfinished runs followed other recipes. They hold nothing that the labels cannot give again.
            shutil.rmtree(self.work, ignore_errors=True)
            self._begin(inputs)
        else:
            self._started -= spent
