"""The models that were added while the server ran, and which were promoted. They are there again after a restart.

models.sqlite
models/<id>/model.onnx     and, from an adaptation, the model.safetensors that a later one starts from
"""

import itertools
import os
import re
import secrets
import shutil
import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, BinaryIO

from heatcount.bundled import BUNDLED_NAME, BUNDLED_ONNX
from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, write_bytes
from heatcount.serve.database import Database
from heatcount.serve.live.cameras import LiveCameras
from heatcount.serve.problems import RefusedError, blaming
from heatcount.serve.schemas import Origin
from heatcount.serve.teaching.trial import check_model

if TYPE_CHECKING:
    from heatcount.serve.service import Service

MOST_MODELS = 100
MOST_MODEL_MB = 200
MOST_TOTAL_MB = 2000
_NAME = re.compile(r"[^\W_][^/\\\x00-\x1f\x7f]{0,63}")
_DEFAULT = ""
"""In place of a camera's name."""

_MIGRATIONS = (
    """
    CREATE TABLE models (name TEXT PRIMARY KEY, folder TEXT NOT NULL, bytes INTEGER NOT NULL, origin TEXT NOT NULL);
    CREATE TABLE promotions (camera TEXT NOT NULL, model TEXT, previous TEXT, started_with TEXT)
    """,
)


class StoredModels:
    """Each change is stored first, and then made in the running `ModelRegistry`."""

    def __init__(self, folder: Path, service: "Service") -> None:
        self._service = service
        self._registry = service.counters
        self._folder = folder / "models"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._database = Database(folder / "models.sqlite", _MIGRATIONS, "the models")
        self._lock = RLock()
        self._stored: set[str] = set()
        self._started_with = self._registry.choose(None).sha256

    def load(self) -> None:
        """What earlier servers stored. The promoted one is the default, unless the first `--model` has changed."""
        for name, folder in self._database.query("SELECT name, folder FROM models ORDER BY rowid"):
            try:
                self._registry.add(name, self._service.load_model(str(self._folder / folder / "model.onnx")))
                self._stored.add(name)
            except HeatcountError as error:
                notify(f"The stored model '{name}' is not served. {error}")
        promotions = self._promotions(_DEFAULT)
        if (
            promotions
            and promotions[0]["model"] in self._registry
            and promotions[0]["started_with"] == self._started_with
        ):
            self._registry.set_default(promotions[0]["model"])

    def close(self) -> None:
        """Nothing can be changed afterwards."""
        self._database.close()

    def origin(self, name: str) -> Origin:
        """Of any served model."""
        for row in (
            self._database.query("SELECT origin FROM models WHERE name = ?", name) if name in self._stored else ()
        ):
            return Origin.model_validate_json(row["origin"])
        counter = self._registry.get(name)
        is_bundled = counter is not None and counter.path == BUNDLED_ONNX
        return Origin(source="start-up", description="Comes with heatcount" if is_bundled else "Named at start-up")

    def checkpoint(self, name: str) -> str | None:
        """What `adapt` would start from. None for a model that is only an exported file."""
        path = self._registry.choose(name).path
        if path == BUNDLED_ONNX:
            return BUNDLED_NAME
        checkpoint = path and path.with_suffix(".safetensors")
        return str(checkpoint.resolve()) if checkpoint and checkpoint.exists() else None

    def check_name(self, name: str) -> None:
        """Refuse one that is taken, or that could not stand in a route."""
        if not _NAME.fullmatch(name) or name != name.strip() or not name.isprintable():
            raise RefusedError(
                422, "A name has 1 to 64 characters, begins with a letter or digit, and has no slash.", "name"
            )
        if name in self._registry or self._database.query("SELECT 1 FROM models WHERE name = ?", name):
            raise RefusedError(409, f"There is a model '{name}' already. Choose another name.", "name")

    def free_name(self, wanted: str) -> str:
        """`wanted`, made usable, with the first number that is not taken."""
        stem = re.sub(r"^[\W_]+|[/\\]", "", "".join(filter(str.isprintable, wanted)))[:56].strip() or "adapted"
        taken = {*self._registry, *(row["name"] for row in self._database.query("SELECT name FROM models"))}
        return next(name for number in itertools.count(1) if (name := f"{stem}-{number}") not in taken)

    def made_by(self, job_id: str) -> str | None:
        """The name of the model that this job added, if it has."""
        rows = self._database.query("SELECT name FROM models WHERE json_extract(origin, '$.job') = ?", job_id)
        return rows[0]["name"] if rows else None

    def check_room(self, size: int) -> None:
        """For one more model of `size` bytes."""
        if size > MOST_MODEL_MB * 10**6:
            raise RefusedError(413, f"The model is over the limit of {MOST_MODEL_MB} MB. Export it in INT8.", "model")
        models, used = self._database.query("SELECT count(*), total(bytes) FROM models")[0]
        if models >= MOST_MODELS or used + size > MOST_TOTAL_MB * 10**6:
            raise RefusedError(507, f"The server keeps {MOST_MODELS} models or {MOST_TOTAL_MB} MB. Delete one first.")

    def add(self, name: str, model: BinaryIO, origin: Origin, checkpoint: Path | None = None) -> None:
        """It serves once it has passed its trial. If it fails, nothing has changed."""
        size = model.seek(0, os.SEEK_END)
        model.seek(0)
        self.check_name(name)
        self.check_room(size)
        folder = self._folder / secrets.token_hex(8)
        try:
            with atomic_path(folder / "model.onnx") as partial, partial.open("wb") as file:
                shutil.copyfileobj(model, file)
            with blaming("model"):
                check_model(folder / "model.onnx")
                counter = self._service.load_model(str(folder / "model.onnx"))
            if checkpoint:
                write_bytes(folder / "model.safetensors", checkpoint.read_bytes())
                size += checkpoint.stat().st_size
            record = origin.model_copy(update={"added": datetime.now(UTC)}).model_dump_json()
            with self._lock, self._database.transaction():
                self.check_name(name)
                self._database.query("INSERT INTO models VALUES (?, ?, ?, ?)", name, folder.name, size, record)
                self._registry.add(name, counter)
                self._stored.add(name)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def delete(self, name: str) -> None:
        """Refused while it is in use."""
        with self._lock:
            rows = self._database.query("SELECT folder FROM models WHERE name = ?", name)
            if not rows:
                self._registry.choose(name)
            if uses := self.uses(name):
                raise RefusedError(409, f"'{name}' is in use, as {' and '.join(uses)}. Promote another first.", "name")
            if not rows:
                raise RefusedError(409, f"'{name}' was named at start-up. Start the server without it.", "name")
            self._database.query("DELETE FROM models WHERE name = ?", name)
            if name in self._stored:
                self._stored.remove(name)
                self._registry.remove(name)
        shutil.rmtree(self._folder / rows[0]["folder"], ignore_errors=True)

    def uses(self, name: str) -> list[str]:
        """Each in words."""
        live = self._service.live
        jobs = self._service.jobs
        uses = ["the default"] if name == self._registry.default else []
        uses += [f"the model of the camera {camera}" for camera in (live.cameras_using(name) if live else ())]
        if jobs and any(job.request.get("model") == name for job in jobs.database.unfinished()):
            uses.append("the model of an unfinished job")
        return uses

    def promote(self, name: str | None, camera: str | None = None) -> None:
        """As the default, or for one camera. None puts a camera back on the site file's model."""
        with self._lock:
            previous = self._current(camera)
            if name == previous:
                return
            with self._database.transaction():
                values = (camera or _DEFAULT, name, previous, self._started_with)
                self._database.query("INSERT INTO promotions VALUES (?, ?, ?, ?)", *values)
                self._switch(name, camera)

    def rollback_target(self, camera: str | None = None) -> sqlite3.Row | None:
        """The promotion that a rollback would undo. Its `previous` is the model that would serve again."""
        current = self._current(camera)
        for promotion in self._promotions(camera or _DEFAULT):
            previous = promotion["previous"]
            if previous != current and (previous is None or previous in self._registry):
                return promotion
        return None

    def roll_back(self, camera: str | None = None) -> None:
        """To the last model before this one that is still there."""
        with self._lock:
            promotion = self.rollback_target(camera)
            if promotion is None:
                raise RefusedError(409, "There is no earlier model to go back to.")
            with self._database.transaction():
                sql = "DELETE FROM promotions WHERE camera = ? AND rowid >= ?"
                self._database.query(sql, camera or _DEFAULT, promotion["rowid"])
                self._switch(promotion["previous"], camera)

    def _promotions(self, camera: str) -> list[sqlite3.Row]:
        return self._database.query("SELECT rowid, * FROM promotions WHERE camera = ? ORDER BY rowid DESC", camera)

    def _live(self) -> LiveCameras:
        if self._service.live is None:
            raise RefusedError(404, "This server has no cameras. Start it with --site.", "camera")
        return self._service.live

    def _current(self, camera: str | None) -> str | None:
        return self._live().camera(camera).choices.model if camera else self._registry.default

    def _switch(self, name: str | None, camera: str | None) -> None:
        if camera:
            self._live().set_model(camera, name)
        else:
            self._registry.set_default(self._registry.choose(name).name)
