"""Sets of frames that are being labelled.

sets.sqlite
sets/<set>/<frame>_RGB.png and _T.png     aligned, in 8 bits and at the frame's size, as a model gets them
"""

import hashlib
import json
import secrets
import shutil
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from heatcount.files import write_bytes
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality, encode_image
from heatcount.serve.database import Database
from heatcount.serve.problems import RefusedError

MOST_SETS = 100
MOST_FRAMES = 2000
"""In one set."""
MOST_POINTS = 20_000
"""In one frame."""
_TAGS = {"rgb": "RGB", "thermal": "T"}

Addition = Literal["added", "repeated", "relabelled", "label_kept"]
"""A frame was new. Or the set had its picture: with nothing to change, or with another label that went or stayed."""

_MIGRATIONS = (
    """
    CREATE TABLE sets (id TEXT PRIMARY KEY, name TEXT NOT NULL, created REAL NOT NULL);
    CREATE TABLE frames (
        id INTEGER PRIMARY KEY AUTOINCREMENT, set_id TEXT NOT NULL REFERENCES sets ON DELETE CASCADE,
        digest TEXT NOT NULL, name TEXT NOT NULL, split TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        images TEXT NOT NULL, bytes INTEGER NOT NULL, points TEXT NOT NULL, people INTEGER NOT NULL,
        confirmed INTEGER NOT NULL, suggested INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0,
        UNIQUE (set_id, digest)
    )
    """,
)
_SUMMARY_COLUMNS = "id, name, split, width, height, images, people, confirmed, suggested, revision"


class FrameSummaryRecord(BaseModel):
    """A frame, without its points."""

    id: int
    name: str
    split: str = Field(description="As it was uploaded. Test frames never adapt a model.")
    width: int
    height: int
    images: list[Modality]
    people: int
    confirmed: bool = Field(description="Until then its points are a model's guess, and never train or score.")
    suggested: bool = Field(description="It is among those most worth labelling.")
    revision: int = Field(description="Rises with each change.")


class FrameRecord(FrameSummaryRecord):
    """A frame, with its points."""

    points: list[tuple[float, float]] = Field(description="x, y in the frame's pixels.")


class SetRecord(BaseModel):
    """A set, without its frames."""

    id: str
    name: str
    created: datetime
    frames: int
    confirmed: int


class FrameSets:
    """Names are only ever stored as text: folders and files go by ids."""

    def __init__(self, folder: Path, most_mb: int) -> None:
        """`most_mb` is for the pictures of all sets together."""
        self._folder = folder / "sets"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._database = Database(folder / "sets.sqlite", _MIGRATIONS, "the sets of frames", describes=[self._folder])
        self._most_mb = most_mb

    def close(self) -> None:
        """Nothing can be read or changed afterwards."""
        self._database.close()

    def create(self, name: str) -> SetRecord:
        """An empty set."""
        set_id = secrets.token_hex(8)
        with self._database.transaction():
            if len(self.all()) >= MOST_SETS:
                raise RefusedError(507, f"The server keeps {MOST_SETS} sets. Delete one first.")
            self._database.query("INSERT INTO sets VALUES (?, ?, ?)", set_id, name, time.time())
        return self.get(set_id)

    def all(self, set_id: str | None = None) -> list[SetRecord]:
        """Newest first."""
        rows = self._database.query(
            "SELECT sets.id, sets.name, created, count(frames.id) AS frames, coalesce(sum(confirmed), 0) AS confirmed "
            "FROM sets LEFT JOIN frames ON set_id = sets.id WHERE sets.id = coalesce(?, sets.id) "
            "GROUP BY sets.id ORDER BY created DESC",
            set_id,
        )
        return [SetRecord(**row) for row in rows]

    def get(self, set_id: str) -> SetRecord:
        """Refused with 404 if there is none."""
        for found in self.all(set_id):
            return found
        raise RefusedError(404, f"There is no set '{set_id}'. It may have been deleted.", "set")

    def delete(self, set_id: str) -> None:
        """With its frames and labels."""
        self._database.query("DELETE FROM sets WHERE id = ?", self.get(set_id).id)
        shutil.rmtree(self._folder / set_id, ignore_errors=True)

    def frames(self, set_id: str) -> list[FrameSummaryRecord]:
        """In the order in which they were added."""
        sql = f"SELECT {_SUMMARY_COLUMNS} FROM frames WHERE set_id = ? ORDER BY id"
        rows = self._database.query(sql, self.get(set_id).id)
        return [FrameSummaryRecord(**dict(row) | {"images": row["images"].split()}) for row in rows]

    def frame(self, set_id: str, frame_id: int) -> FrameRecord:
        """Refused with 404 if there is none."""
        for row in self._database.query("SELECT * FROM frames WHERE set_id = ? AND id = ?", set_id, frame_id):
            return FrameRecord(**dict(row) | {"images": row["images"].split(), "points": json.loads(row["points"])})
        raise RefusedError(404, f"There is no frame {frame_id} in this set. It may have been deleted.", "frame")

    def image_paths(self, set_id: str, frame: FrameSummaryRecord) -> dict[Modality, Path]:
        """Of a frame that `frame` or `frames` gave."""
        return {modality: self._folder / set_id / f"{frame.id}_{_TAGS[modality]}.png" for modality in frame.images}

    def read(self, set_id: str, frame: FrameSummaryRecord) -> Pair:
        """Decode its images."""
        paths = self.image_paths(set_id, frame)
        return Pair.read(paths.get("rgb"), paths.get("thermal"))

    def add_frame(
        self, set_id: str, name: str, split: str, pair: Pair, points: np.ndarray, confirmed: bool, replace: bool = False
    ) -> Addition:
        """The pair's images have one size.

        If the set has this very picture already, confirmed points replace a model's guess. They replace a label that
        somebody has confirmed or worked on only with `replace`.
        """
        files = {
            modality: encode_image(image[..., 0] if _is_one_channel(image) else image, ".png")
            for modality, image in pair.images.items()
        }
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()
        size = sum(map(len, files.values()))
        inside = points.clip(0, pair.size).round(1).tolist()
        picture = (set_id, digest, name, split, *pair.size, " ".join(files), size)
        with self._database.transaction():
            for row in self._database.query("SELECT id FROM frames WHERE set_id = ? AND digest = ?", set_id, digest):
                return self._relabel(self.frame(set_id, row["id"]), inside, replace) if confirmed else "repeated"
            self._check_room(set_id, size)
            self._database.query(
                "INSERT INTO frames "
                "(set_id, digest, name, split, width, height, images, bytes, points, people, confirmed) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(*picture, json.dumps(inside), len(inside), confirmed),
            )
            frame_id = self._database.query("SELECT last_insert_rowid()")[0][0]
            for modality, path in self.image_paths(set_id, self.frame(set_id, frame_id)).items():
                write_bytes(path, files[modality])
        return "added"

    def label(
        self, set_id: str, frame_id: int, points: Sequence[tuple[float, float]], confirmed: bool, revision: int
    ) -> FrameRecord:
        """Refused with 409 if the frame has changed since that `revision` was read."""
        with self._database.transaction():
            frame = self.frame(set_id, frame_id)
            if any(not (0 <= x <= frame.width and 0 <= y <= frame.height) for x, y in points):
                raise RefusedError(422, f"A point lies outside the frame of {frame.width}×{frame.height}.", "points")
            # A change that is sent again, because its answer was lost, is no conflict.
            if (frame.points, frame.confirmed) == (list(points), confirmed):
                return frame
            if frame.revision != revision:
                raise RefusedError(409, "This frame was changed in another window.", "revision")
            self._write_label(frame, points, confirmed)
            return self.frame(set_id, frame_id)

    def delete_frame(self, set_id: str, frame_id: int) -> None:
        """With its label."""
        frame = self.frame(set_id, frame_id)
        self._database.query("DELETE FROM frames WHERE id = ?", frame.id)
        for path in self.image_paths(set_id, frame).values():
            path.unlink(missing_ok=True)

    def suggest(self, set_id: str, frame_ids: Sequence[int]) -> None:
        """These, in place of the unconfirmed frames that were suggested before."""
        sql = "UPDATE frames SET suggested = id IN (SELECT value FROM json_each(?)) WHERE set_id = ? AND NOT confirmed"
        self._database.query(sql, json.dumps(frame_ids), set_id)

    def _relabel(self, frame: FrameRecord, points: list[list[float]], replace: bool) -> Addition:
        if frame.confirmed and sorted(map(list, frame.points)) == sorted(points):
            return "repeated"
        is_guess = not frame.confirmed and frame.revision == 0
        if not (is_guess or replace):
            return "label_kept"
        self._write_label(frame, points, confirmed=True)
        return "relabelled"

    def _write_label(self, frame: FrameRecord, points: Sequence[Sequence[float]], confirmed: bool) -> None:
        self._database.query(
            "UPDATE frames SET points = ?, people = ?, confirmed = ?, revision = revision + 1 WHERE id = ?",
            *(json.dumps(points), len(points), confirmed, frame.id),
        )

    def _check_room(self, set_id: str, size: int) -> None:
        if self.get(set_id).frames >= MOST_FRAMES:
            raise RefusedError(
                507, f"A set holds {MOST_FRAMES} frames at most. Those are kept; put the rest in another."
            )
        if self._database.query("SELECT total(bytes) FROM frames")[0][0] + size > self._most_mb * 10**6:
            raise RefusedError(507, f"The sets have reached their limit of {self._most_mb} MB. Delete one first.")


def _is_one_channel(image: Image) -> bool:
    return bool((image[..., :1] == image).all())
