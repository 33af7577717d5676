"""What a kind of job provides, and what it is given."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter
from heatcount.serve.jobs.database import JobDatabase, StoredJob
from heatcount.serve.jobs.uploads import data_folder, unpack_waiting, upload_notes
from heatcount.serve.live.cameras import LiveSite
from heatcount.serve.models.registry import ModelRegistry
from heatcount.serve.models.store import StoredModels
from heatcount.serve.sets.frame_sets import FrameSets
from heatcount.serve.settings import StateSettings
from heatcount.work import Work

# Between looks at the database for a cancellation.
_LOOK_SECONDS = 0.1


class JobInterruptedError(Exception):
    """The job was cancelled or deleted, its turn is over, or the server is stopping."""


class RunningJob:
    """One job, during one of its turns."""

    def __init__(
        self, job: StoredJob, database: JobDatabase, folder: Path, upload: Path, should_stop: Callable[[], bool]
    ) -> None:
        self.job = job
        self.folder = folder
        """For its own files, which go when it does. It is not made until a file is written."""
        self.upload = upload
        """The folder of its upload, if it has one."""
        self._database = database
        self._should_stop = should_stop
        self._next_look = 0.0

    def check(self) -> None:
        """Call between pieces of work. It raises `JobInterruptedError` when the job must stop."""
        if self._should_stop():
            raise JobInterruptedError
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        current = self._database.get(self.job.id)
        if current is None or current.status != "running":
            raise JobInterruptedError

    def resume(self, work: Work, total: int) -> set[str]:
        """The ids of the items that earlier turns did, if they did them for the same `work`."""
        return self._database.resume(self.job.id, work, total)

    def add_item(self, item_id: str, data: dict[str, Any]) -> None:
        """Store one piece of work, which also counts as progress."""
        if not self._database.add_item(self.job.id, item_id, data):
            raise JobInterruptedError

    def items(self) -> dict[str, dict[str, Any]]:
        """Of every turn, in order."""
        return self._database.items(self.job.id)

    def report(self, done: int, total: int, activity: str = "", seconds_left: float | None = None) -> None:
        """Progress, for work that is not in items."""
        self._database.set_progress(self.job.id, done, total, activity, seconds_left)

    def upload_notes(self) -> list[str]:
        """A sentence for each zip of its upload that was left out, or whose names may be wrong."""
        return upload_notes(self.upload)


@dataclass
class JobResources:
    """The parts of a server that jobs work with."""

    counters: ModelRegistry
    stored_models: StoredModels
    sets: FrameSets
    live: LiveSite | None = None


class JobKind:
    """Each kind has a worker of its own, so a long job holds up only its like."""

    name: ClassVar[str]
    turn_seconds: ClassVar[float | None] = None
    """If set, a job gives way after this long whenever another is waiting."""
    changes_models: ClassVar[bool] = False
    """Then only whoever may change the models may cancel or delete it."""

    def __init__(self, settings: StateSettings, resources: JobResources) -> None:
        self.settings = settings
        self.resources = resources

    def run(self, running: RunningJob) -> dict[str, Any]:
        """Do the job, or go on with it, and return its result. A `HeatcountError` fails it with that message."""
        raise NotImplementedError

    def unpacked_upload(self, running: RunningJob) -> Path:
        """The folder of the job's upload, once any zips in it are unpacked."""
        unpack_waiting(running.upload, self.settings.max_unpacked_mb, running.check, running.report)
        return data_folder(running.upload)

    def counter(self, job: StoredJob) -> Counter:
        """The model that the job's request names."""
        counter = self.resources.counters.get(job.request["model"])
        if counter is None:
            raise HeatcountError(f"The server was restarted without the model '{job.request['model']}'.")
        return counter
