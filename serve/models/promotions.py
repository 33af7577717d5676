"""Which model was promoted, as the default or for a camera, and what a rollback brings back."""

import sqlite3
from collections.abc import Sequence
from threading import RLock

from heatcount.bundled import BUNDLED_NAME, LARGE_NAME, shipped_name
from heatcount.console import notify
from heatcount.serve.database import Database
from heatcount.serve.models.registry import ModelRegistry
from heatcount.serve.problems import RefusedError

DEFAULT = ""
"""In place of a camera's name."""

# Version 1 of the database knew a shipped model only by its hash.
_FORMER_HASHES = {
    BUNDLED_NAME: "baace675631f6d2457c369ba4bc7d785b481e7cce101ff77385e6995e659fdf0",
    LARGE_NAME: "9c8f027c372c6118622466d239320277e1bc22d5f927e425e20a7b789bf7ff55",
}


class Promotions:
    """Each is committed before it takes effect.

    A promotion replaces a model that the operator named: the first `--model`, or a camera's in the site file. It is
    stored with that model, as `started_with`, and holds until the operator names another.
    """

    def __init__(self, database: Database, registry: ModelRegistry, lock: RLock) -> None:
        """`lock` is also held while a model is deleted."""
        self._database = database
        self._registry = registry
        self._lock = lock
        self._site_models: dict[str, str | None] = {}
        self._camera_models: dict[str, str | None] = {}
        first = registry.choose(None)
        sha256 = first.sha256 or first.name
        # A shipped model goes by its name, since a new release changes its file.
        shipped = (first.path and shipped_name(first.path)) or sha256
        self._started_with: dict[str, Sequence[str]] = {DEFAULT: (shipped, sha256, _FORMER_HASHES.get(shipped, ""))}

    def promoted(self, camera: str = DEFAULT) -> str | None:
        """The name in its last promotion that still holds, whether or not that model is served."""
        rows = self._rows(camera)
        return rows[0]["model"] if rows else None

    def would_restore(self, camera: str, named: str | None) -> str | None:
        """As `promoted`, for a camera that is yet to be added with `named` as its model."""
        sql = "SELECT model FROM promotions WHERE camera = ? AND started_with = ? ORDER BY rowid DESC LIMIT 1"
        rows = self._database.query(sql, camera, _in_site_file(named))
        return rows[0]["model"] if rows else None

    def restore(self, camera: str = DEFAULT) -> None:
        """Put the last promotion into effect, or say why it no longer holds."""
        name = self.promoted(camera)
        last = self._database.query("SELECT model FROM promotions WHERE camera = ? ORDER BY rowid DESC LIMIT 1", camera)
        role = f"the model of '{camera}'" if camera else "the default"
        if name in self._registry:
            self._switch(name, camera)
        elif name:
            notify(f"The promoted model '{name}' is not served, so it is no longer {role}.")
        elif last and last[0]["model"] and not self._rows(camera):
            cause = "its model in the site file" if camera else "the first --model"
            notify(f"The promoted model '{last[0]['model']}' is no longer {role}, because {cause} has changed.")

    def add_camera(self, camera: str, site_model: str | None, named: str | None) -> None:
        """`site_model` is its model in the registry, which the site file spells as `named`."""
        with self._lock:
            self._started_with[camera] = (_in_site_file(named),)
            self._site_models[camera] = site_model
            self._camera_models[camera] = site_model

    def remove_camera(self, camera: str) -> None:
        """Its promotions stay stored, for its return."""
        with self._lock:
            del self._site_models[camera], self._camera_models[camera]

    def adopt(self, camera: str, name: str | None) -> None:
        """Take over a camera's model from version 1 of the cameras' database, with the promotions that led to it."""
        with self._lock, self._database.transaction():
            (started_with,) = self._started_with[camera]
            sql = "UPDATE promotions SET started_with = ? WHERE camera = ? AND started_with NOT LIKE 'site: %'"
            self._database.query(sql, started_with, camera)
            if self.promoted(camera) != name:
                self._insert(camera, name, self._site_models[camera])

    def current(self, camera: str = DEFAULT) -> str | None:
        """The model in effect. None for a camera that follows the default."""
        return self._camera_models.get(camera) if camera else self._registry.default

    def cameras_using(self, name: str) -> list[str]:
        """Those that count with that model, or would go back to it. Following the default is no use of it."""
        return [camera for camera, model in self._site_models.items() if name in (model, self.current(camera))]

    def promote(self, name: str | None, camera: str = DEFAULT) -> None:
        """None puts a camera back on the site file's model."""
        with self._lock:
            if name is not None:
                self._registry.choose(name, "name" if camera else "model")
            previous = self.current(camera)
            if name != previous or self.promoted(camera) not in (None, name):
                self._insert(camera, name, previous)
                self._switch(name, camera)

    def rollback_target(self, camera: str = DEFAULT) -> sqlite3.Row | None:
        """The promotion that a rollback would undo. Its `previous` is the model that would serve again."""
        current = self.current(camera)
        for promotion in self._rows(camera):
            previous = promotion["previous"]
            if previous != current and (previous is None or previous in self._registry):
                return promotion
        return None

    def roll_back(self, camera: str = DEFAULT) -> None:
        """To the last model before this one that is still there."""
        with self._lock:
            promotion = self.rollback_target(camera)
            if promotion is None:
                raise RefusedError(409, "There is no earlier model to go back to.")
            self._database.query("DELETE FROM promotions WHERE camera = ? AND rowid >= ?", camera, promotion["rowid"])
            self._switch(promotion["previous"], camera)

    def _rows(self, camera: str) -> list[sqlite3.Row]:
        """Those that still hold, newest first."""
        rows = self._database.query("SELECT rowid, * FROM promotions WHERE camera = ? ORDER BY rowid DESC", camera)
        return [row for row in rows if row["started_with"] in self._started_with.get(camera, ())]

    def _insert(self, camera: str, name: str | None, previous: str | None) -> None:
        started_with = self._started_with[camera][0]
        self._database.query("INSERT INTO promotions VALUES (?, ?, ?, ?)", camera, name, previous, started_with)

    def _switch(self, name: str | None, camera: str) -> None:
        if camera:
            self._camera_models[camera] = name or self._site_models[camera]
        else:
            self._registry.set_default(self._registry.choose(name).name)


def _in_site_file(model: str | None) -> str:
    return f"site: {model or ''}"
