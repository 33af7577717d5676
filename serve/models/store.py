"""The models that were added while the server ran. They are there again after a restart.

models.sqlite
models/<id>/model.onnx     and, from an adaptation, the model.safetensors that a later one starts from
"""

import itertools
import json
import os
import re
import secrets
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import BinaryIO

from heatcount.bundled import shipped_name
from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, file_sha256, write_bytes
from heatcount.inference.counter import Counter
from heatcount.serve.database import Database
from heatcount.serve.models.promotions import DEFAULT, Promotions
from heatcount.serve.models.registry import ModelRegistry, warm_up
from heatcount.serve.models.trial import check_model
from heatcount.serve.problems import RefusedError, blaming
from heatcount.serve.schemas import Origin

MOST_MODELS = 100
MOST_MODEL_MB = 200
MOST_TOTAL_MB = 2000
_NAME = re.compile(r"[^\W_][^/\\\x00-\x1f\x7f]{0,63}")

_MIGRATIONS = (
    """
    CREATE TABLE models (name TEXT PRIMARY KEY, folder TEXT NOT NULL, bytes INTEGER NOT NULL, origin TEXT NOT NULL);
    CREATE TABLE promotions (camera TEXT NOT NULL, model TEXT, previous TEXT, started_with TEXT)
    """,
    # JSON: each file's SHA-256. Those of an earlier model are noted when it is next opened.
    "ALTER TABLE models ADD COLUMN hashes TEXT",
)


class StoredModels:
    """Each change is stored first, and then made in the running `ModelRegistry`."""

    def __init__(self, folder: Path, registry: ModelRegistry, load_model: Callable[[str], Counter]) -> None:
        """Adds what earlier servers stored to the `registry`, and makes the promoted model its default."""
        self.load_model = load_model
        self._registry = registry
        self._folder = folder / "models"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._database = Database(folder / "models.sqlite", _MIGRATIONS, "the models", describes=[self._folder])
        self._lock = RLock()
        self._stored: set[str] = set()
        self._faults: dict[str, str] = {}
        self.promotions = Promotions(self._database, registry, self._lock)
        for row in self._database.query("SELECT * FROM models ORDER BY rowid"):
            self._load(row)
        self.check_promoted()
        self.promotions.restore()

    def check_promoted(self, camera: str = DEFAULT, named: str | None = None) -> None:
        """Raise if the promoted model could not be opened, for no other may count in its place unasked.

        `named` is the camera's model as the site file spells it.
        """
        name = self.promotions.would_restore(camera, named) if camera else self.promotions.promoted()
        if name in self._faults:
            raise HeatcountError(f"The promoted model '{name}' cannot be served. {self._faults[name]}")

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
        is_shipped = counter and counter.path and shipped_name(counter.path)
        return Origin(source="start-up", description="Comes with heatcount" if is_shipped else "Named at start-up")

    def checkpoint(self, name: str) -> str | None:
        """What `adapt` would start from. None for a model that is only an exported file."""
        path = self._registry.choose(name).path
        if shipped := path and shipped_name(path):
            return shipped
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
                counter = self.load_model(str(folder / "model.onnx"))
                warm_up(counter)
            if checkpoint:
                write_bytes(folder / "model.safetensors", checkpoint.read_bytes())
                size += checkpoint.stat().st_size
            record = origin.model_copy(update={"added": datetime.now(UTC)}).model_dump_json()
            hashes = json.dumps(_hashes(folder))
            with self._lock:
                self.check_name(name)
                sql = "INSERT INTO models VALUES (?, ?, ?, ?, ?)"
                self._database.query(sql, name, folder.name, size, record, hashes)
                self._registry.add(name, counter)
                self._stored.add(name)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def delete(self, name: str, has_unfinished_job: bool = False) -> None:
        """Refused while it is in use."""
        with self._lock:
            rows = self._database.query("SELECT folder FROM models WHERE name = ?", name)
            if not rows:
                self._registry.choose(name)
            uses = ["the default"] if name == self._registry.default else []
            uses += [f"the model of the camera {camera}" for camera in self.promotions.cameras_using(name)]
            if has_unfinished_job:
                uses.append("the model of an unfinished job")
            if uses:
                raise RefusedError(409, f"'{name}' is in use, as {' and '.join(uses)}. Promote another first.", "name")
            if not rows:
                raise RefusedError(409, f"'{name}' was named at start-up. Start the server without it.", "name")
            self._database.query("DELETE FROM models WHERE name = ?", name)
            self._faults.pop(name, None)
            if name in self._stored:
                self._stored.remove(name)
                self._registry.remove(name)
        shutil.rmtree(self._folder / rows[0]["folder"], ignore_errors=True)

    def _load(self, row: sqlite3.Row) -> None:
        name = row["name"]
        folder = self._folder / row["folder"]
        if name in self._registry or not folder.exists():
            cause = "A --model has its name." if name in self._registry else f"{folder} is gone."
            notify(f"The stored model '{name}' is not served. {cause}")
            return
        try:
            hashes = _hashes(folder)
            for file, sha256 in json.loads(row["hashes"] or "{}").items():
                if hashes.get(file) != sha256:
                    raise HeatcountError(f"{folder / file} is damaged: its SHA-256 is not the one it was stored with.")
            self._registry.add(name, self.load_model(str(folder / "model.onnx")))
        except (HeatcountError, OSError) as error:
            self._faults[name] = f"{error} Restore it from a backup, or move {folder} away to do without it."
            notify(f"The stored model '{name}' is not served. {self._faults[name]}")
            return
        self._stored.add(name)
        if row["hashes"] is None:
            # On a full disk, the next start notes them.
            with suppress(sqlite3.OperationalError):
                self._database.query("UPDATE models SET hashes = ? WHERE name = ?", json.dumps(hashes), name)


def _hashes(folder: Path) -> dict[str, str]:
    paths = (folder / "model.onnx", folder / "model.safetensors")
    return {path.name: file_sha256(path) for path in paths if path.exists()}
