"""The job that counts every scene of an upload."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.imaging.own_files import is_own_file
from heatcount.inference.regions import read_regions
from heatcount.pipeline.scenes import count_scene
from heatcount.serve.jobs.evaluation_kind import counting_work
from heatcount.serve.jobs.kind import JobKind, JobResources, RunningJob
from heatcount.serve.jobs.records import CameraRequest
from heatcount.serve.settings import StateSettings
from heatcount.sources.folders import all_files, pair_folder
from heatcount.sources.pairing import Pairing

BATCH = "batch"


class BatchRequest(CameraRequest):
    """One model on one upload."""

    model: str
    name: str
    regions: dict[str, Any] | None = None
    """GeoJSON."""


class BatchKind(JobKind):
    """Its items are the scenes' records, as `heatcount count DIR --jsonl` writes them."""

    name = BATCH
    # A long batch that its owner has left must not hold up everyone else's.
    turn_seconds = 2

    def __init__(self, settings: StateSettings, resources: JobResources) -> None:
        super().__init__(settings, resources)
        # An upload never changes, and listing a large one for each turn would take most of the turn.
        self._pairing = lru_cache(maxsize=8)(pair_folder)

    def run(self, running: RunningJob) -> dict[str, Any]:
        request = BatchRequest.model_validate(running.job.request)
        counter = request.applied_to(self.counter(running.job))
        regions = read_regions(request.regions) if request.regions else None
        folder = self.unpacked_upload(running)
        pairing = self._pairing(folder)
        if not pairing.scenes:
            causes = [*running.upload_notes(), *_skipped(folder, pairing)][:3]
            raise HeatcountError(" ".join([f"There is no image to count in {request.name}.", *causes]))
        counted = running.resume(counting_work(counter, ()), len(pairing.scenes))
        expects_pairs = pairing.expects_pairs
        for number, scene in enumerate(pairing.scenes):
            if str(number) not in counted:
                record, _ = count_scene(counter, folder, scene, regions, expects_pairs=expects_pairs)
                running.add_item(str(number), record)
                running.check()
        records = running.items().values()
        return {
            "scenes": len(records),
            "failed": [record["error"] for record in records if record["error"]],
            "skipped": [*running.upload_notes(), *_skipped(folder, pairing)],
            "model": counter.name,
            "model_sha256": counter.sha256,
        }


def _skipped(folder: Path, pairing: Pairing) -> list[str]:
    """A sentence for each file that no scene holds."""
    used = {path for scene in pairing.scenes for path in scene.images}
    sentences = []
    for path in all_files(folder):
        if path not in used:
            if pairing.unused.get(path):
                reason = pairing.unused[path]
            elif is_own_file(folder / path):
                reason = "heatcount made it"
            else:
                reason = "it is not an image"
            sentences.append(f"{path} was not used: {reason}.")
    return sentences
