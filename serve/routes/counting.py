"""POST /v1/count and GET /v1/models."""

import base64
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, File, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import Field

from heatcount.counter import Counter, CountResult
from heatcount.regions import MAX_BYTES, read_regions
from heatcount.serve.problems import RefusedError, blaming, documented
from heatcount.serve.routes.forms import StrictForm, admitted_by, chosen_model
from heatcount.serve.schemas import CountResponse, ModelDescription, ModelList
from heatcount.serve.service import Service

_NPY, _PNG = "application/octet-stream", "image/png"


class CountForm(StrictForm):
    rgb: UploadFile | None = Field(None, description="The visible image.")
    thermal: UploadFile | None = Field(None, description="The thermal image of the same view.")
    regions: UploadFile | str | None = Field(
        None, description="GeoJSON polygons in the frame's pixels, each with a `name` property, as a file or as text."
    )
    model: str | None = Field(None, description="A name from /v1/models.", examples=["default"])
    grid: str | None = Field(
        None, pattern=r"^[1-9][0-9]?x[1-9][0-9]?$", description="Counts in columns x rows of cells.", examples=["4x3"]
    )
    density: bool = Field(False, description="Add the density map, as a base64 `.npy` file.")
    overlay: bool = Field(False, description="Add the density drawn over the frame, as a base64 PNG.")
    format: Literal["json", "npy", "png"] = Field(
        "json", description="Answer with only the density map or the overlay. The count is then in `X-Count`."
    )


def counting_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Counting"], route_class=admitted_by(service.queue.refuse_if_full))
    files: dict[int | str, dict[str, Any]] = {200: {"content": {_NPY: {}, _PNG: {}}}}

    @router.post(
        "/count",
        response_model=CountResponse,
        responses=files | documented(400, 401, 404, 408, 413, 422, 503),
        dependencies=[Depends(CountForm.checker())],
    )
    async def count(
        request: Request,
        form: Annotated[CountForm, File()],
        model: Annotated[str | None, Query(description="The same as the form's `model`.")] = None,
    ) -> Response:
        """Count the people in a pair, or in either image alone. The images are not kept."""
        name = service.counter(chosen_model(form.model, model)).name
        if form.format != "json" and (form.regions or form.grid or form.density or form.overlay):
            detail = f"format={form.format} has no room for regions, grid, density or overlay. Leave out format."
            raise RefusedError(422, detail, "format")
        return await service.queue.run(lambda: _answer(service, name, form), request)

    @router.get("/models", responses=documented(401))
    async def models() -> ModelList:
        return ModelList(models=list(map(_describe, service.counters.values())), default=service.default)

    return router


def _answer(service: Service, model: str, form: CountForm) -> Response:
    regions = None
    if form.regions is not None:
        with blaming("regions"):
            is_text = isinstance(form.regions, str)
            regions = read_regions(str(form.regions).encode() if is_text else _content(form.regions, MAX_BYTES + 1))
    rgb, thermal = (upload and _content(upload) for upload in (form.rgb, form.thermal))
    result = service.count(model, rgb, thermal, regions)
    if form.format == "json":
        return JSONResponse(_as_json(result, form))
    headers = {"X-Count": repr(result.count), "X-Warnings": ",".join(warning.code for warning in result.warnings)}
    if form.format == "npy":
        return Response(result.density_npy(), headers=headers, media_type=_NPY)
    return Response(result.overlay_file(), headers=headers, media_type=_PNG)


def _content(upload: Any, most: int = -1) -> bytes:
    return upload.file.read(most)


def _as_json(result: CountResult, form: CountForm) -> dict[str, Any]:
    answer = result.as_json()
    if form.grid:
        answer["grid"] = result.grid(*map(int, form.grid.split("x"))).tolist()
    if form.density:
        answer["density"] = base64.b64encode(result.density_npy()).decode()
    if form.overlay:
        answer["overlay"] = base64.b64encode(result.overlay_file()).decode()
    return answer


def _describe(counter: Counter) -> ModelDescription:
    return ModelDescription(
        name=counter.name,
        architecture=counter.metadata.architecture,
        precision=counter.metadata.precision,
        runtime=counter.runtime.description,
        max_side=counter.metadata.preprocessing.max_side,
    )
