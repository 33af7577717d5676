"""The live cameras' routes. None of them takes or gives an address."""

import math
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from heatcount.imaging.pixels import Modality
from heatcount.inference.regions import regions_as_json
from heatcount.reporting.spreadsheets import csv_bytes
from heatcount.serve.guards import require_owner
from heatcount.serve.live.camera import LiveCamera
from heatcount.serve.live.cameras import LiveCameras
from heatcount.serve.live.history import HOUR, MINUTE, WHOLE_FRAME, Point
from heatcount.serve.live.layout import Layout, regions_or_none
from heatcount.serve.live.site_schema import MAX_ALERTS, AlertRule
from heatcount.serve.live.snapshot import snapshot
from heatcount.serve.live.status import CameraStatus, utc_text
from heatcount.serve.problems import RefusedError, blaming, documented
from heatcount.serve.service import Service

_NO_SITE = "This server has no cameras. Start it with --site FILE, or with --site demo."
_JPEG = "image/jpeg"
_CSV = "text/csv"
# Without a step, the shortest of these that gives no more points than that.
_USUAL_STEPS = (1, 10, MINUTE, 10 * MINUTE, HOUR, 24 * HOUR)
_USUAL_POINTS = 1500
_LONGEST_STEP = 366 * 24 * HOUR
_NOT_CACHED = {"Cache-Control": "no-store"}

_UnlessEmpty = BeforeValidator(lambda text: text or None)
_Moment = Annotated[datetime | None, _UnlessEmpty]
_Seconds = Annotated[Annotated[float, Field(gt=0, le=_LONGEST_STEP)] | None, _UnlessEmpty]


class CameraList(BaseModel):
    """In the site file's order."""

    cameras: list[CameraStatus]


class HistoryPoint(BaseModel):
    """The counts of one step."""

    time: str = Field(description="The step's start, in UTC.", examples=["2026-05-01T08:00:00Z"])
    mean: float
    max: float


class CameraHistory(BaseModel):
    """A step in which nothing was counted has no point."""

    step: int = Field(description="In seconds. It is longer than was asked for where the history has been thinned.")
    points: list[HistoryPoint]


class CameraLayout(BaseModel):
    """A camera's regions and limits."""

    model_config = ConfigDict(extra="forbid")

    regions: dict[str, Any] = Field(
        description="A GeoJSON FeatureCollection, which may be empty. `ignore: true` makes an area to ignore.",
        examples=[{"type": "FeatureCollection", "features": []}],
    )
    alerts: list[AlertRule] = Field(max_length=MAX_ALERTS, examples=[[{"above": 40, "for": 10}]])
    edited: bool = Field(default=False, description="Whether it differs from the site file's. It cannot be set.")


class ModelChoice(BaseModel):
    """A camera's own model."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(description="From /v1/models. Null is the site file's, or else the default.")


def camera_routes(service: Service) -> APIRouter:
    """Without a site, the list is empty and the others answer 404."""
    router = APIRouter(prefix="/v1", tags=["Cameras"], responses=documented(401, 404, 422))
    owner = [Depends(require_owner)]
    refusals = documented(400, 403, 409, 413)

    def live() -> LiveCameras:
        if service.live is None:
            raise RefusedError(404, _NO_SITE)
        return service.live

    @router.get("/cameras")
    async def cameras() -> CameraList:
        """Every camera's present state and count."""
        statuses = service.live.statuses() if service.live else []
        return CameraList(cameras=statuses)

    @router.get("/cameras/{name}")
    async def camera(name: str) -> CameraStatus:
        """Its present state and count. Unless it is `live`, the count is null."""
        return live().camera(name).status

    @router.get("/cameras/{name}/history", response_model=CameraHistory, responses={200: {"content": {_CSV: {}}}})
    def history(
        request: Request,
        name: str,
        start: Annotated[_Moment, Query(description="ISO 8601 or Unix time. By default an hour before `end`.")] = None,
        end: Annotated[_Moment, Query(description="By default now. A time without a zone is in UTC.")] = None,
        step: Annotated[_Seconds, Query(description="In seconds. By default it suits the range.")] = None,
        region: Annotated[str, Query(description="By default the whole frame.")] = WHOLE_FRAME,
        format: Annotated[Literal["json", "csv"] | None, Query(description="Or send `Accept: text/csv`.")] = None,
    ) -> Any:
        """The mean and the largest count of each step."""
        camera = live().camera(name)
        known = dict.fromkeys([*camera.status.regions, *live().history.regions(name)])
        if region != WHOLE_FRAME and region not in known:
            raise RefusedError(
                404, f"'{name}' has no region '{region}'. It has: {', '.join(known) or 'none'}.", "region"
            )
        last = _unix_time(end) if end else time.time()
        first = _unix_time(start) if start else last - HOUR
        if first > last:
            raise RefusedError(422, "start is after end. Swap them.", "start")
        wanted_step = math.ceil(step or _usual_step(last - first, camera.status.every))
        with blaming("step"):
            used_step, points = live().history.points(name, region, first, last, wanted_step)
        if format == "csv" or (format is None and _CSV in request.headers.get("accept", "")):
            return _csv_file(name, points)
        return CameraHistory(step=used_step, points=list(map(_shown, points)))

    pictures: dict[int | str, dict[str, Any]] = {200: {"content": {_JPEG: {}}}}

    @router.get("/cameras/{name}/snapshot.jpg", response_class=Response, responses=pictures | documented(503))
    def picture(
        name: str,
        overlay: Annotated[bool, Query(description="Draw the density and the regions.")] = True,
        image: Annotated[Modality | None, Query(description="By default the thermal one, if any.")] = None,
    ) -> Response:
        """The latest frame. `X-Time` says when it arrived."""
        content, taken = snapshot(live().camera(name), overlay, image)
        return Response(content, media_type=_JPEG, headers=_NOT_CACHED | {"X-Time": utc_text(taken)})

    @router.get("/cameras/{name}/layout")
    async def layout(name: str) -> CameraLayout:
        """Its regions, areas to ignore and limits."""
        return _layout_of(live().camera(name))

    @router.put("/cameras/{name}/layout", dependencies=owner, responses=refusals)
    def set_layout(name: str, new: CameraLayout) -> CameraLayout:
        """Replace them, from the next count on and over a restart."""
        camera = live().camera(name)
        with blaming("regions"):
            layout = Layout(tuple(regions_or_none(new.regions)), tuple(new.alerts))
        if camera.last_shot:
            layout = layout.drawn_at(camera.last_shot.pair.size)
        if layout.needs_frame_size:
            detail = "The camera has sent no frame yet, so each region needs frame_width and frame_height."
            raise RefusedError(409, detail, "regions")
        with blaming("alerts"):
            camera.choices.edit(layout)
        return _layout_of(camera)

    @router.delete("/cameras/{name}/layout", dependencies=owner, responses=refusals)
    def reset_layout(name: str) -> CameraLayout:
        """Go back to the site file's."""
        camera = live().camera(name)
        camera.choices.undo_edits()
        return _layout_of(camera)

    @router.put("/cameras/{name}/model", dependencies=owner, responses=refusals)
    def set_model(name: str, choice: ModelChoice) -> ModelChoice:
        """Switch its model, from the next count on and over a restart. Null in the answer: it follows the default."""
        if service.stored_models:
            service.stored_models.promote(choice.name, name)
        else:
            live().set_model(name, choice.name)
        return ModelChoice(name=live().camera(name).choices.model)

    @router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def events() -> Response:
        """Server-sent events: `count` and `state` carry a camera as its route gives it, and `alert` an alert."""
        # The second header stops nginx from holding events back.
        headers = _NOT_CACHED | {"X-Accel-Buffering": "no"}
        return EventSourceResponse(live().events.stream(live().statuses), headers=headers)

    return router


def _unix_time(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _usual_step(seconds: float, every: float) -> float:
    """Never shorter than the time between counts, or a healthy camera's history would be full of gaps."""
    shortest = max(seconds / _USUAL_POINTS, every)
    return min((step for step in _USUAL_STEPS if step >= shortest), default=shortest)


def _shown(point: Point) -> HistoryPoint:
    moment = datetime.fromtimestamp(point.time, UTC)
    return HistoryPoint(time=f"{moment:%Y-%m-%dT%H:%M:%SZ}", mean=round(point.mean, 3), max=round(point.max, 3))


def _csv_file(camera: str, points: list[Point]) -> Response:
    rows = [(shown.time, shown.mean, shown.max) for shown in map(_shown, points)]
    disposition = f"attachment; filename*=UTF-8''{quote(camera, safe='')}.csv"
    # Times and numbers are plain ASCII, which needs no mark for Excel, and other readers would keep it in a name.
    content = csv_bytes([("time", "mean", "max"), *rows]).decode("utf-8-sig")
    return Response(content, media_type=_CSV, headers={"Content-Disposition": disposition})


def _layout_of(camera: LiveCamera) -> CameraLayout:
    layout = camera.choices.layout
    return CameraLayout(
        regions=regions_as_json(layout.regions),
        alerts=list(layout.alerts),
        edited=camera.choices.is_edited,
    )
