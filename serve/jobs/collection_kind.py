"""The job that adds frames to a set, from an upload or a live camera, and picks those worth labelling."""

import collections
import math
import os
import time
from typing import Any

import numpy as np
from pydantic import BaseModel

from heatcount.data.folders import UNSPLIT
from heatcount.data.suggestion import MOST_CANDIDATES, FrameSummary, choose_frames
from heatcount.errors import HeatcountError
from heatcount.imaging.near_duplicates import thumbnail
from heatcount.inference.counter import Counter
from heatcount.serve.jobs.kind import JobKind, RunningJob
from heatcount.serve.sets.frame_sets import Addition, FrameSets, FrameSummaryRecord
from heatcount.serve.sets.uploaded_frames import UploadedFrame, UploadedFrames
from heatcount.work import Work

COLLECTION = "collection"

_MOST_CAMERA_FRAMES = 150
_POLL_SECONDS = 0.1


class CollectionRequest(BaseModel):
    """From an upload, or else from `camera` over `seconds`."""

    set: str
    model: str
    """Gives the points to start from."""
    name: str
    suggest: int
    options: str = ""
    replace_labels: bool = False
    camera: str | None = None
    seconds: float = 0


class CollectionKind(JobKind):
    """Its items are the frames that it has dealt with."""

    name = COLLECTION
    changes_models = True
    # One that watches a camera all day must not hold up an upload.
    turn_seconds = 20

    def run(self, running: RunningJob) -> dict[str, Any]:
        request = CollectionRequest.model_validate(running.job.request)
        counter = self.counter(running.job)
        if request.camera:
            faults = self._from_camera(running, request, counter)
        else:
            faults = self._from_upload(running, request, counter)
        items = running.items()
        additions = {name: _addition(item) for name, item in items.items() if item}
        if not additions:
            raise HeatcountError(" ".join([f"No frame could be taken from {request.name}.", *faults[:3]]))
        running.report(len(items), len(items), "Choosing the frames worth labelling")
        totals = collections.Counter(additions.values())
        return {
            "set": request.set,
            "added": totals["added"],
            "repeated": len(additions) - totals["added"],
            "relabelled": totals["relabelled"],
            "labels_kept": [name for name, addition in additions.items() if addition == "label_kept"],
            "suggested": self._suggest(request, counter),
            "faults": faults,
        }

    @property
    def _sets(self) -> FrameSets:
        return self.resources.sets

    def _from_upload(self, running: RunningJob, request: CollectionRequest, counter: Counter) -> list[str]:
        folder = self.unpacked_upload(running)

        def as_uploaded(message: str) -> str:
            return message.replace(f"{folder}{os.sep}", "").replace(str(folder), request.name)

        try:
            frames = UploadedFrames(folder, request.options, counter.camera_settings)
        except HeatcountError as error:
            raise HeatcountError(as_uploaded(str(error))) from error
        for frame in frames.read(done=running.resume(Work({}), frames.expected)):
            running.add_item(frame.name, {"addition": self._add(request, counter, frame)})
            running.check()
        return [as_uploaded(fault) for fault in dict.fromkeys([*running.upload_notes(), *frames.faults])]

    def _from_camera(self, running: RunningJob, request: CollectionRequest, counter: Counter) -> list[str]:
        """The times are fixed when the job is made, so a restart or a wait loses only the frames that fall into it."""
        live = self.resources.live
        if live is None or request.camera is None:
            raise HeatcountError("The server was restarted without its cameras.")
        slots = min(_MOST_CAMERA_FRAMES, max(1, round(request.seconds)))
        interval = request.seconds / slots
        done = running.resume(Work({}), slots)
        for slot in range(slots):
            if str(slot) in done:
                continue
            due = running.job.created + slot * interval
            dated_pair = None
            while time.time() < due + interval and dated_pair is None:
                running.check()
                time.sleep(_POLL_SECONDS)
                dated_pair = live.latest_pair(request.camera) if time.time() >= due else None
            item = {}
            if dated_pair:
                frame = UploadedFrame(
                    f"{request.camera} {dated_pair.time:%Y-%m-%d %H:%M:%S} UTC", UNSPLIT, dated_pair.pair
                )
                item["addition"] = self._add(request, counter, frame)
            running.add_item(str(slot), item)
        missed = sum(not item for item in running.items().values())
        return (
            [f"{missed} of {slots} frames were missed: the camera was not live, or the server was busy."]
            if missed
            else []
        )

    def _add(self, request: CollectionRequest, counter: Counter, frame: UploadedFrame) -> Addition:
        pair = frame.pair.fitted(counter.max_side)
        if frame.points is None:
            points = counter.count_pair(pair).positions()
        else:
            points = frame.points * np.divide(pair.size, frame.pair.size)
        return self._sets.add_frame(
            request.set, frame.name, frame.split, pair, points, frame.confirmed, request.replace_labels
        )

    def _suggest(self, request: CollectionRequest, counter: Counter) -> int:
        frames = [frame for frame in self._sets.frames(request.set) if frame.split != "test"]
        candidates = _spread([frame for frame in frames if not frame.confirmed])
        known = [
            thumbnail(self._sets.read(request.set, frame))
            for frame in _spread([each for each in frames if each.confirmed])
        ]
        summaries = [FrameSummary.of(self._sets.read(request.set, frame), counter) for frame in candidates]
        chosen = [candidates[index].id for index in choose_frames(summaries, request.suggest, known)]
        self._sets.suggest(request.set, chosen)
        return len(chosen)


def _addition(item: dict[str, Any]) -> Addition:
    """A job that release 0.1 began has stored only whether each frame was `added`."""
    return item.get("addition") or ("added" if item["added"] else "repeated")


def _spread(frames: list[FrameSummaryRecord]) -> list[FrameSummaryRecord]:
    return frames[:: max(1, math.ceil(len(frames) / MOST_CANDIDATES))]
