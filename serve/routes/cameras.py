"""The live cameras' routes. None of them takes or gives an address."""

import codecs
import math
import time
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from heatcount.imaging.pixels import Modality
from heatcount.inference.regions import regions_as_json
from heatcount.reporting.spreadsheets import csv_bytes
from heatcount.serve.guards import is_still_admitted, require_owner
from heatcount.serve.live.camera import LiveCamera
from heatcount.serve.live.cameras import LiveSite
from heatcount.serve.live.history import HOUR, MINUTE, MOST_MARKS, WHOLE_FRAME, Point
from heatcount.serve.live.layout import Layout, regions_or_none
from heatcount.serve.live.region_ids import KnownRegions
from heatcount.serve.live.site_schema import MAX_ALERTS, AlertRule
from heatcount.serve.live.snapshot import snapshot, snapshot_svg
from heatcount.serve.live.status import AlertKind, CameraStatus, Time, utc_text
from heatcount.serve.problems import RefusedError, blaming, documented
from heatcount.serve.routes.health import require_ready
from heatcount.serve.service import Service

_NO_SITE = "This server has no cameras. Start it with --site FILE, or with --site demo."
_JPEG = "image/jpeg"
_SVG = "image/svg+xml"
_CSV = "text/csv"
# Without a step, the shortest of these that gives no more points than that.
_USUAL_STEPS = (1, 10, MINUTE, 10 * MINUTE, HOUR, 24 * HOUR)
_USUAL_POINTS = 1500
_LONGEST_STEP = 366 * 24 * HOUR
_NOT_CACHED = {"Cache-Control": "no-store"}

_UnlessEmpty = BeforeValidator(lambda text: text or None)
_Moment = Annotated[datetime | None, _UnlessEmpty]
_Seconds = Annotated[Annotated[float, Field(gt=0, le=_LONGEST_STEP)] | None, _UnlessEmpty]
_Zone = Annotated[ZoneInfo | None, _UnlessEmpty]
_IfMatch = Annotated[str | None, Header(description="The layout's `ETag`. If it has changed since, the answer is 412.")]


class CameraList(BaseModel):
    """In the site file's order."""

    cameras: list[CameraStatus]


class HistoryPoint(BaseModel):
    """The counts of one step."""

    time: str = Field(description="The step's start, in UTC.", examples=["2026-05-01T08:00:00Z"])
    mean: float
    max: float


class Gap(BaseModel):
    """A pause between two counts."""

    start: Time
    end: Time


class PastAlert(BaseModel):
    """An alert, from when it was raised to its all-clear."""

    id: str
    kind: AlertKind
    start: Time
    end: Time | None = Field(description="Null while it is raised.")
    above: float | None
    unit: Literal["people", "per_m2"] | None
    message: str


class LoggedAlert(PastAlert):
    """An alert in the log."""

    camera: str
    region: str | None = Field(description="Its name at the time. Null for the whole frame.")
    region_id: str | None
    peak: float | None = Field(description="The highest steady count while it was raised, in the limit's unit.")
    acknowledged: Time | None


class AlertList(BaseModel):
    """Newest first."""

    alerts: list[LoggedAlert]


class SiteHealth(BaseModel):
    """What is wrong with the site as a whole."""

    problems: list[str] = Field(description="With its file, its webhook, its broker or its history.")


class CameraHistory(BaseModel):
    """A step in which nothing was counted has no point."""

    step: int = Field(description="In seconds. It is longer than was asked for where the history has been thinned.")
    zone: str = Field(description="Whose clock the steps follow.", examples=["Australia/Adelaide"])
    points: list[HistoryPoint]
    gaps: list[Gap] = Field(description=f"Also those shorter than a step. At most the {MOST_MARKS} longest.")
    alerts: list[PastAlert] = Field(description=f"At most the last {MOST_MARKS}.")


class CameraLayout(BaseModel):
    """A camera's regions and limits."""

    model_config = ConfigDict(extra="forbid")

    regions: dict[str, Any] | None = Field(
        default=None,
        description="A GeoJSON FeatureCollection, which may be empty. `ignore: true` makes an area to ignore, and "
        "`region_id` says which region it is. Left out of a change, the regions stay as they are.",
        examples=[{"type": "FeatureCollection", "features": []}],
    )
    alerts: list[AlertRule] = Field(max_length=MAX_ALERTS, fail_fast=True, examples=[[{"above": 40, "for": 10}]])
    area_m2: float | None = Field(default=None, description="The frame's, less its ignored areas. It cannot be set.")
    edited: bool = Field(default=False, description="Whether it differs from the site file's. It cannot be set.")


class ModelChoice(BaseModel):
    """A camera's own model."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(description="From /v1/models. Null is the site file's, or else the default.")


def camera_routes(service: Service) -> APIRouter:
    """Without a site, the list is empty and the others answer 404."""
    router = APIRouter(prefix="/v1", tags=["Cameras"], responses=documented(401, 404, 422))
    owner = [Depends(require_owner)]
    refusals = documented(400, 403, 409, 412, 413, 507)

    def live() -> LiveSite:
        if service.live is None:
            raise RefusedError(404, _NO_SITE)
        return service.live

    @router.get("/cameras")
    async def cameras() -> CameraList:
        """Every camera's present state and count."""
        statuses = service.live.statuses() if service.live else []
        return CameraList(cameras=statuses)

    @router.post("/site/reload", dependencies=owner, responses=documented(403, 409, 503))
    def reload_site() -> CameraList:
        """Read the site file again: start its new cameras, restart the changed ones, and stop the removed ones."""
        require_ready(service)
        with blaming("site"):
            live().reload()
        return CameraList(cameras=live().statuses())

    @router.get("/site")
    async def site() -> SiteHealth:
        """A mistake in the changed site file, a delivery that is failing, or a history that cannot be written."""
        return SiteHealth(problems=live().problems())

    @router.get("/alerts")
    def alerts(
        start: Annotated[_Moment, Query(description="ISO 8601 or Unix time. Without an offset, in UTC.")] = None,
        end: Annotated[_Moment, Query(description="Likewise.")] = None,
        camera: Annotated[str, Query(description="By default all, removed ones too.")] = "",
        limit: Annotated[int, Query(ge=1, le=MOST_MARKS, description="At most this many.")] = MOST_MARKS,
    ) -> AlertList:
        """The alerts that were raised at any moment from `start` to `end`, cleared ones too."""
        first = _unix_time(start, UTC) if start else -math.inf
        last = _unix_time(end, UTC) if end else math.inf
        _check_order(first, last)
        live().history.flush()
        rows = live().history.alert_log.newest(camera or None, first, last, limit)
        return AlertList(alerts=[LoggedAlert(**row) for row in rows])

    @router.post("/alerts/{id}/acknowledge", dependencies=owner, responses=documented(403, 507))
    def acknowledge(id: str) -> LoggedAlert:
        """Note that someone has seen it. That does not clear it."""
        live().history.flush()
        row = live().history.alert_log.acknowledge(id)
        if row is None:
            raise RefusedError(404, f"There is no alert '{id}'. GET /v1/alerts lists them.")
        return LoggedAlert(**row)

    @router.get("/cameras/{name}")
    async def camera(name: str) -> CameraStatus:
        """Its present state and count. Unless it is `live`, the count is null."""
        return live().camera(name).status

    @router.get("/cameras/{name}/history", response_model=CameraHistory, responses={200: {"content": {_CSV: {}}}})
    def history(
        request: Request,
        name: str,
        start: Annotated[_Moment, Query(description="ISO 8601 or Unix time. By default an hour before `end`.")] = None,
        end: Annotated[_Moment, Query(description="By default now. Without an offset, in `zone` or UTC.")] = None,
        step: Annotated[_Seconds, Query(description="In seconds. By default it suits the range.")] = None,
        region: Annotated[str, Query(description="Its name. By default the whole frame.")] = WHOLE_FRAME,
        region_id: Annotated[str, Query(description="In place of its name.")] = WHOLE_FRAME,
        zone: Annotated[_Zone, Query(description="Such as `Europe/Paris`. By default the offset of `start`.")] = None,
        format: Annotated[Literal["json", "csv"] | None, Query(description="Or send `Accept: text/csv`.")] = None,
    ) -> Any:
        """The mean and the largest count of each step. A removed camera's can still be read."""
        camera = live().cameras.get(name)
        region_id, region = _find_region(name, live().known_regions(name), region_id, region)
        clock = zone or (start and start.tzinfo) or (end and end.tzinfo) or UTC
        last = _unix_time(end, zone or UTC) if end else time.time()
        first = _unix_time(start, zone or UTC) if start else last - HOUR
        _check_order(first, last)
        wanted_step = math.ceil(step or _usual_step(last - first, camera.status.every if camera else 1))
        with blaming("step"):
            chart = live().history.chart(name, region_id, first, last, wanted_step, clock)
        if format == "csv" or (format is None and _CSV in request.headers.get("accept", "")):
            return _csv_file(name, region, chart.points)
        marks = live().history.alert_log.of_region(name, region_id, first, last, MOST_MARKS)
        return CameraHistory(
            step=chart.step,
            zone=str(chart.zone),
            points=list(map(_shown, chart.points)),
            gaps=[Gap(**row) for row in live().history.gaps(name, first, last)],
            alerts=[PastAlert(**row) for row in marks],
        )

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

    drawings: dict[int | str, dict[str, Any]] = {200: {"content": {_SVG: {}}}}

    @router.get("/cameras/{name}/snapshot.svg", response_class=Response, responses=drawings | documented(503))
    def drawing(name: str) -> Response:
        """The latest frame with its overlay. The regions' names are text, so a browser shows them in any script."""
        content, taken = snapshot_svg(live().camera(name))
        return Response(content, media_type=_SVG, headers=_NOT_CACHED | {"X-Time": utc_text(taken)})

    @router.get("/cameras/{name}/layout")
    def layout(name: str, response: Response) -> CameraLayout:
        """Its regions, areas to ignore and limits, with an `ETag`."""
        camera = live().camera(name)
        return _answer_layout(camera, camera.choices.layout, response)

    @router.put("/cameras/{name}/layout", dependencies=owner, responses=refusals)
    def set_layout(name: str, new: CameraLayout, response: Response, if_match: _IfMatch = None) -> CameraLayout:
        """Replace them, from the next count on and over a restart."""
        camera = live().camera(name)
        with blaming("regions"):
            regions = camera.choices.layout.regions if new.regions is None else regions_or_none(new.regions)
        layout = Layout(tuple(regions), tuple(new.alerts))
        if camera.last_pair:
            layout = layout.drawn_at(camera.last_pair.pair.size)
        with blaming("alerts"):
            layout = camera.choices.edit(layout, _version_in(if_match))
        return _answer_layout(camera, layout, response)

    @router.delete("/cameras/{name}/layout", dependencies=owner, responses=refusals)
    def reset_layout(name: str, response: Response, if_match: _IfMatch = None) -> CameraLayout:
        """Go back to the site file's."""
        camera = live().camera(name)
        return _answer_layout(camera, camera.choices.undo_edits(_version_in(if_match)), response)

    @router.put("/cameras/{name}/model", dependencies=owner, responses=refusals)
    def set_model(name: str, choice: ModelChoice) -> ModelChoice:
        """Switch its model, from the next count on and over a restart. Null in the answer: it follows the default."""
        live().promote(name, choice.name)
        return ModelChoice(name=live().camera(name).model)

    @router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def events(request: Request) -> Response:
        """Server-sent events: `count` and `state` carry a camera as its route gives it, and `alert` an alert."""
        # The second header stops nginx from holding events back.
        headers = _NOT_CACHED | {"X-Accel-Buffering": "no"}
        stream = live().events.stream(live().statuses, lambda: is_still_admitted(request))
        return EventSourceResponse(stream, headers=headers)

    return router


def _check_order(start: float, end: float) -> None:
    if start > end:
        raise RefusedError(422, "start is after end. Swap them.", "start")


def _find_region(camera: str, known: KnownRegions, region_id: str, name: str) -> tuple[str, str]:
    """The id and the name of a present or former region, given either."""
    if not (region_id or name):
        return WHOLE_FRAME, WHOLE_FRAME
    for known_id, region in known.items():
        if known_id == region_id or (not region_id and region["name"] == name):
            return known_id, region["name"]
    names = ", ".join(dict.fromkeys(region["name"] for region in known.values())) or "none"
    raise RefusedError(404, f"'{camera}' has no region '{region_id or name}'. It has: {names}.", "region")


def _unix_time(moment: datetime, zone: tzinfo) -> float:
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _usual_step(seconds: float, every: float) -> float:
    """Never shorter than the time between counts, or a healthy camera's history would be full of gaps."""
    shortest = max(seconds / _USUAL_POINTS, every)
    return min((step for step in _USUAL_STEPS if step >= shortest), default=shortest)


def _shown(point: Point) -> HistoryPoint:
    moment = datetime.fromtimestamp(point.time, UTC)
    return HistoryPoint(time=f"{moment:%Y-%m-%dT%H:%M:%SZ}", mean=round(point.mean, 3), max=round(point.max, 3))


def _csv_file(camera: str, region: str, points: list[Point]) -> Response:
    rows: list[list[object]] = [["time", "mean", "max"]]
    rows += [[shown.time, shown.mean, shown.max] for shown in map(_shown, points)]
    file_name = camera
    if region:
        rows = [[*rows[0], "region"], *([*row, region] for row in rows[1:])]
        file_name = f"{camera} - {region}"
    content = csv_bytes(rows)
    # Plain ASCII needs no mark for Excel, and other readers would keep the mark in the first column's name.
    if region.isascii():
        content = content.removeprefix(codecs.BOM_UTF8)
    disposition = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}.csv"
    return Response(content, media_type=_CSV, headers={"Content-Disposition": disposition})


def _version_in(if_match: str | None) -> str | None:
    if if_match in (None, "*"):
        return None
    # A proxy that compresses the answer marks its tag as weak.
    return str(if_match).removeprefix("W/").strip('"')


def _answer_layout(camera: LiveCamera, layout: Layout, response: Response) -> CameraLayout:
    response.headers.update(_NOT_CACHED | {"ETag": f'"{layout.version}"'})
    regions = regions_as_json(layout.regions)
    return CameraLayout(
        regions=regions, alerts=list(layout.alerts), area_m2=layout.watched_m2, edited=camera.choices.is_edited
    )
