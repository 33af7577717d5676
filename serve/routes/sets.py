"""/v1/sets and /v1/collections: frames to label, and their labels."""

import tempfile
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Depends, File, Form, Response, UploadFile
from fastapi import Path as InPath
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from heatcount.imaging.pixels import Modality
from heatcount.serve.guards import require_owner
from heatcount.serve.jobs.adaptation_kind import ADAPTATION
from heatcount.serve.jobs.collection_kind import COLLECTION, CollectionRequest
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.sources import upload_source
from heatcount.serve.jobs.uploads import name_of_files, stage_streams
from heatcount.serve.problems import RefusedError, blaming, documented
from heatcount.serve.routes.forms import FormRoute
from heatcount.serve.routes.jobs import JobSummaries, JobSummary
from heatcount.serve.service import Service
from heatcount.serve.sets.frame_sets import MOST_POINTS, FrameRecord, FrameSets, FrameSummaryRecord, SetRecord
from heatcount.serve.sets.set_files import SetFormat, set_files, write_zip

COLLECTIONS_PATH = "/v1/collections"

_WEEK_SECONDS = 7 * 86_400
_CHUNK_BYTES = 2**20
_LONGEST_NAME = 100

SetId = Annotated[str, InPath(alias="id")]
FrameId = Annotated[int, InPath(alias="frame", ge=0, le=2**53)]
_Coordinate = Annotated[float, Field(allow_inf_nan=False)]


class NewSet(BaseModel):
    """A set is usually one camera's frames."""

    name: str = Field(max_length=_LONGEST_NAME, examples=["gate"])


class SetList(BaseModel):
    """Newest first."""

    sets: list[SetRecord]


class SetContent(SetRecord):
    """A set with its frames."""

    items: list[FrameSummaryRecord]


class FrameLabel(BaseModel):
    """Replaces a frame's points."""

    points: list[tuple[_Coordinate, _Coordinate]] = Field(max_length=MOST_POINTS, description="x, y of each head.")
    confirmed: bool
    revision: int = Field(description="That of the frame as it was read. If it has changed since, the answer is 409.")


def set_routes(sets: FrameSets) -> APIRouter:
    """Reading needs only the server's key, if it has one."""
    router = APIRouter(prefix="/v1/sets", tags=["Labelling"], responses=documented(400, 401, 403, 404, 422, 507))
    changes = [Depends(require_owner)]

    @router.get("")
    def list_sets() -> SetList:
        return SetList(sets=sets.all())

    @router.post("", status_code=201, dependencies=changes)
    def create_set(new: NewSet) -> SetRecord:
        """An empty set. /v1/collections fills it."""
        if not new.name.strip():
            raise RefusedError(422, "Give the set a name.", "name")
        return sets.create(new.name.strip())

    @router.get("/{id}")
    def read_set(set_id: SetId) -> SetContent:
        return SetContent(**sets.get(set_id).model_dump(), items=sets.frames(set_id))

    @router.get("/{id}/download", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
    def download_set(set_id: SetId, format: SetFormat = "heatcount") -> Response:
        """A zip that the command line opens. Unconfirmed frames are in it without a label."""
        name = f"{sets.get(set_id).name}-{format}.zip"
        archive = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        write_zip(set_files(sets, set_id, format), archive)
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{urllib.parse.quote(name, safe='')}"}
        return StreamingResponse(_chunks(archive), headers=headers, media_type="application/zip")

    @router.get("/{id}/frames/{frame}")
    def read_frame(set_id: SetId, frame_id: FrameId) -> FrameRecord:
        return sets.frame(set_id, frame_id)

    @router.put("/{id}/frames/{frame}", responses=documented(409), dependencies=changes)
    def label_frame(set_id: SetId, frame_id: FrameId, label: FrameLabel) -> FrameRecord:
        return sets.label(set_id, frame_id, label.points, label.confirmed, label.revision)

    @router.delete("/{id}/frames/{frame}", status_code=204, dependencies=changes)
    def delete_frame(set_id: SetId, frame_id: FrameId) -> None:
        sets.delete_frame(set_id, frame_id)

    @router.get(
        "/{id}/frames/{frame}/{image}.png", response_class=Response, responses={200: {"content": {"image/png": {}}}}
    )
    def frame_image(set_id: SetId, frame_id: FrameId, image: Modality) -> Response:
        path = sets.image_paths(set_id, sets.frame(set_id, frame_id)).get(image)
        if path is None:
            raise RefusedError(404, f"This frame has no {image} image.", "image")
        return FileResponse(path)

    return router


def collection_routes(service: Service, sets: FrameSets, queue: JobQueue) -> APIRouter:
    """The routes of sets that start, list or end jobs."""
    router = APIRouter(
        route_class=FormRoute, tags=["Labelling"], responses=documented(400, 401, 403, 404, 408, 413, 422, 503, 507)
    )

    @router.get("/v1/sets/{id}/jobs")
    def list_jobs_of_set(set_id: SetId) -> JobSummaries:
        """Its collections and adaptations, newest first."""
        return JobSummaries(jobs=[JobSummary.of(job) for job in _jobs_of(queue, sets.get(set_id).id)])

    @router.delete("/v1/sets/{id}", status_code=204, dependencies=[Depends(require_owner)])
    def delete_set(set_id: SetId) -> None:
        """With its frames, its labels, and its jobs and their pictures. Models that were adapted on it stay."""
        sets.delete(set_id)
        for job in _jobs_of(queue, set_id):
            queue.delete(job.id)

    @router.post(COLLECTIONS_PATH, status_code=202, dependencies=[Depends(require_owner)])
    def collect(
        set_id: Annotated[str, Form(alias="set", description="A set's id.", examples=[""])],
        files: Annotated[
            list[UploadFile] | None, File(description="Images, videos, and zips of those or of a labelled set.")
        ] = None,
        camera: Annotated[str, Form(description="Instead: a live camera.", examples=[""])] = "",
        job: Annotated[str, Form(description="Instead: the files of an earlier collection.", examples=[""])] = "",
        seconds: Annotated[float, Form(ge=1, le=_WEEK_SECONDS, description="To take the camera's frames over.")] = 600,
        suggest: Annotated[int, Form(ge=1, le=100, description="How many frames to pick for labelling.")] = 10,
        options: Annotated[str, Form(description="As after `DATA::`, such as `class=pedestrian`.", examples=[""])] = "",
        replace_labels: Annotated[bool, Form(description="Uploaded labels replace those made in the set.")] = False,
    ) -> JobSummary:
        """Add frames to a set, each with the model's points to start from, and pick those worth labelling."""
        if bool(files) + bool(camera) + bool(job) != 1:
            raise RefusedError(422, "Send either files, the name of a camera, or an earlier job's id.", "files")
        upload_source(options, Path())
        request = CollectionRequest(
            set=sets.get(set_id).id,
            model=service.default,
            name=camera,
            suggest=suggest,
            options=options,
            replace_labels=replace_labels,
        )
        if job:
            return JobSummary.of(_collect_again(queue, queue.get(job, COLLECTION), request))
        if not files:
            if service.live is None:
                raise RefusedError(404, "This server has no cameras. Start it with --site.", "camera")
            model = service.live.camera(camera).model or service.default
            values = request.model_dump() | {"camera": camera, "seconds": seconds, "model": model}
            return JobSummary.of(queue.submit(COLLECTION, values, 0))
        with queue.new_upload() as folder, blaming("files"):
            names = stage_streams([(file.filename or "", file.file) for file in files], folder)
            return JobSummary.of(
                queue.submit(COLLECTION, request.model_dump() | {"name": name_of_files(names)}, 0, folder)
            )

    return router


def _jobs_of(queue: JobQueue, set_id: str) -> list[StoredJob]:
    jobs = [job for kind in (COLLECTION, ADAPTATION) for job in queue.database.newest(-1, kind=kind)]
    return sorted((job for job in jobs if job.request.get("set") == set_id), key=lambda job: -job.created)


def _collect_again(queue: JobQueue, earlier: StoredJob, request: CollectionRequest) -> StoredJob:
    """The request's options are added to the earlier ones."""
    if earlier.upload is None:
        raise RefusedError(422, "That job took its frames from a camera, and has no files.", "job")
    options = ",".join(filter(None, (earlier.request["options"], request.options)))
    values = request.model_dump() | {"name": earlier.request["name"], "options": options}
    return queue.submit(COLLECTION, values, 0, queue.upload_folder(earlier.upload))


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
