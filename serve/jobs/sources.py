"""Opening the data set that a job names, and nothing else on the machine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from heatcount.data import Dataset, DataSource, Sample, open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.headers import read_header
from heatcount.serve.jobs.records import JobRequest
from heatcount.serve.jobs.uploads import upload_notes
from heatcount.serve.problems import RefusedError, blaming


def allowed_folder(folder: str, roots: Sequence[Path]) -> Path:
    """Outside the roots, a folder that exists and one that does not get the same answer."""
    if not roots:
        raise RefusedError(403, "This server reads no folders. Upload a zip, or start it with --data-root.", "folder")
    paths = []
    if "\0" not in folder:
        paths = [Path(os.path.realpath(root / folder)) for root in roots]
    inside = [path for path in paths if _is_under(path, roots)]
    if not inside:
        raise RefusedError(403, f"'{folder}' is outside the folders that this server may read.", "folder")
    for path in filter(os.path.isdir, inside):
        return path
    raise RefusedError(404, f"There is no folder '{folder}' under the server's data roots.", "folder")


def upload_source(options: str, path: Path) -> DataSource:
    """The data set at `path`, with a request's `options`."""
    try:
        # The path is set afterwards, since parsing would expand any `$NAME` in it.
        source = DataSource.parse(f"DATA::{options}").model_copy(update={"path": path})
    except HeatcountError as error:
        cause = str(error).removeprefix(f"DATA::{options}: ")
        raise RefusedError(422, f"The data set's options cannot be used: {cause}", "options") from error
    if source.alignment:
        raise RefusedError(422, "alignment names a file, which a request's options may not.", "options")
    if source.max_values:
        raise RefusedError(422, "max_values raises a limit, which a request's options may not.", "options")
    return source


def open_upload(options: str, path: Path) -> Dataset:
    """The data set at `path`. It is refused if labels have lost their images with a zip or with its names."""
    dataset = open_dataset(upload_source(options, path))
    if dataset.orphan_labels and (notes := upload_notes(path)):
        raise HeatcountError(" ".join([f"The label {dataset.orphan_labels[0]} has no image.", *notes]))
    return dataset


def open_split(request: JobRequest, path: Path) -> tuple[Dataset, str, list[Sample]]:
    """The data set, the name of the split to score, and its samples."""
    dataset = open_upload(request.options, path)
    split = request.split or dataset.default_test_split()
    with blaming("split"):
        return dataset, split, dataset.split(split)


def check_samples(request: JobRequest, path: Path, roots: Sequence[Path]) -> tuple[str, int]:
    """Everything that can be known without decoding. Returns the split, and how many of its samples have labels."""
    dataset, split, samples = open_split(request, path)
    labeled = [sample for sample in samples if sample.labeled]
    if not labeled:
        raise HeatcountError(f"None of the {len(samples)} samples of '{split}' has a label file.")
    for sample in labeled:
        for file in filter(None, (sample.rgb, sample.thermal, sample.label_path)):
            if not _is_under(file.resolve(), roots):
                raise RefusedError(403, f"{file} links outside the folders that this server may read.", "folder")
            if file in (sample.rgb, sample.thermal):
                read_header(file)
        if request.modality != "both" and getattr(sample, request.modality) is None:
            raise RefusedError(422, f"{sample.frame_path} has no {request.modality} image to go with it.", "modality")
    dataset.check_labels(labeled)
    return split, len(labeled)


@contextmanager
def in_users_terms(request: JobRequest, path: Path, field: str) -> Iterator[None]:
    """Messages name files as the client knows them, not by their place on the server."""
    try:
        with blaming(field):
            try:
                yield
            except PermissionError as error:
                raise RefusedError(403, f"The server may not read {error.filename}.", field) from error
    except RefusedError as error:
        error.detail = error.detail.replace(f"as in {path}::", "as in options=").replace(str(path), request.name)
        # They may be the cause, as when labels name images that a zip could not.
        notes = [note for note in upload_notes(path) if note not in error.detail]
        error.detail = " ".join([error.detail, *notes])
        raise


def _is_under(path: Path, roots: Sequence[Path]) -> bool:
    return any(path.is_relative_to(root) for root in roots)
