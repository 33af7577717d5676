"""The job that scores one model on one data set, an image at a time."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from heatcount.files import file_stamp
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.pipeline.run_settings import counting_settings
from heatcount.scoring.evaluation import Evaluation, count_and_score, describe_evaluation, summarize_warnings
from heatcount.scoring.metrics import ImageScore
from heatcount.serve.jobs.kind import JobInterruptedError, JobKind, RunningJob
from heatcount.serve.jobs.records import JobRequest
from heatcount.serve.jobs.sources import allowed_folder, check_samples, in_users_terms, open_split
from heatcount.work import Work

EVALUATION = "evaluation"


class EvaluationKind(JobKind):
    """Its request is a `JobRequest`, its items are the images' scores, and its result is `Scores`."""

    name = EVALUATION

    def run(self, running: RunningJob) -> dict[str, Any]:
        request = JobRequest.model_validate(running.job.request)
        roots = self.settings.data_roots
        path = self.unpacked_upload(running) if request.upload else allowed_folder(request.folder or "", roots)
        with in_users_terms(request, path, "dataset"):
            result = self._score(running, request, path)
        for warning in result["warnings"]:
            warning["message"] = warning["message"].replace(str(path), request.name)
        result["warnings"] += [asdict(InputWarning("upload", note)) for note in running.upload_notes()]
        return result

    def _score(self, running: RunningJob, request: JobRequest, path: Path) -> dict[str, Any]:
        counter = request.applied_to(self.counter(running.job))
        # A folder may have changed since, and the page's uploads are not looked at until now.
        if request.folder or not running.job.total:
            roots = [path] if request.upload else self.settings.data_roots
            check_samples(request, path, roots)
        dataset, split, samples = open_split(request, path)
        labeled = [sample for sample in samples if sample.labeled]
        images = [file for sample in labeled for file in (sample.rgb, sample.thermal, sample.label_path) if file]
        scored = running.resume(counting_work(counter, images), len(labeled))
        for sample in labeled:
            if sample.id not in scored:
                running.check()
                score, counted = count_and_score(counter, sample, request.modality, request.protocol)
                running.add_item(sample.id, asdict(score) | {"warnings": [asdict(each) for each in counted.warnings]})
        items = running.items()
        if not items:
            raise JobInterruptedError
        warned = {key: [InputWarning(**each) for each in item.pop("warnings", ())] for key, item in items.items()}
        evaluation = Evaluation(
            ids=list(items),
            scores=[ImageScore(**item) for item in items.values()],
            unlabeled=len(samples) - len(labeled),
            protocol=request.protocol,
            modality=request.modality,
            interval=counter.metadata.interval,
            warnings=summarize_warnings(warned),
        )
        return describe_evaluation(evaluation, counter, dataset, split)


def counting_work(counter: Counter, files: Iterable[Path]) -> Work:
    """Changes with the model or any file, so that a resumed job never mixes two of either."""
    stamps = [(file.name, file_stamp(file)) for file in files]
    # A counter that was built on a runtime has no file to hash.
    digest = hashlib.sha256(repr((counter.metadata, stamps)).encode()).hexdigest()
    return Work(counting_settings(counter, None) | {"runtime": counter.runtime.description, "inputs": digest})
