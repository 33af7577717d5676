"""Strict forms: a part that is misspelt or repeated is refused, never ignored."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from fastapi import Path, Request, Response, UploadFile, params
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, model_validator
from starlette import datastructures

from heatcount.imaging.camera_settings import CameraOptions, CameraSettings, SettingError
from heatcount.inference.regions import MAX_BYTES
from heatcount.serve.problems import RefusedError
from heatcount.serve.work_queue import WorkQueue

JobId = Annotated[str, Path(alias="id")]

_MOST_TEXT_FIELDS = 20


class StrictForm(BaseModel):
    """A multipart form in which an empty part counts as absent. Its route must depend on `checker()`."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, parts: Any) -> Any:
        """A browser sends an empty part for an input that was left alone."""
        if not isinstance(parts, Mapping):
            return parts
        return {name: part for name, part in parts.items() if not _is_blank(part)}

    @classmethod
    def checker(cls) -> Callable[[Request], Awaitable[None]]:
        """A dependency that refuses unknown and repeated parts, and fields that were put in the URL."""

        async def check_parts(request: Request) -> None:
            names = [name for name, _ in (await request.form()).multi_items()]
            for name in names:
                if name not in cls.model_fields or names.count(name) > 1:
                    known = ", ".join(cls.model_fields)
                    raise RefusedError(422, f"Unexpected part '{name}'. Send at most one of each of: {known}.", name)
            form_only_fields = cls.model_fields.keys() - {"model"}
            for name in request.query_params.keys() & form_only_fields:
                raise RefusedError(422, f"Send '{name}' as a form field, not in the URL.", name)

        return check_parts


def _with_blank_examples(schema: dict[str, Any]) -> None:
    """Without an example, /docs fills a field with a placeholder and sends it."""
    schema["additionalProperties"] = False
    for name in CameraOptions.model_fields:
        schema["properties"][name]["examples"] = [""]


class CameraForm(CameraOptions[UploadFile | str], StrictForm):
    """A form with a camera's settings. A file is sent as a file or as its text."""

    model_config = ConfigDict(json_schema_extra=_with_blank_examples)

    def sent_settings(self) -> CameraSettings:
        """A mistake is refused, with its field."""
        try:
            return self.settings(find_file=document)
        except SettingError as error:
            raise RefusedError(422, str(error), error.name) from error


def _is_blank(part: object) -> bool:
    return part == "" or (isinstance(part, datastructures.UploadFile) and not part.filename and not part.size)


def chosen_model(in_form: str | None, in_query: str | None) -> str | None:
    """The model that the form or the URL names. Two different names are refused."""
    if in_form and in_query and in_form != in_query:
        raise RefusedError(422, "The form and the URL name different models. Name one.", "model")
    return in_form or in_query


class FormRoute(APIRoute):
    """Limits a form's text fields, which stay in memory. FastAPI reads a body before any dependency could."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        has_form = self.body_field is not None and isinstance(self.body_field.field_info, params.Form)

        async def limit_and_handle(request: Request) -> Response:
            with self.admission(request):
                if has_form:
                    await _read_form(request)
                return await handle(request)

        return limit_and_handle

    def admission(self, request: Request) -> AbstractContextManager[None]:
        """Entered before the body is read. It may refuse the request."""
        return nullcontext()


async def _read_form(request: Request) -> None:
    try:
        await request.form(max_fields=_MOST_TEXT_FIELDS)
    except ValueError as error:
        raise RefusedError(400, "The body is not a whole multipart form.") from error


def queued_in(queue: WorkQueue) -> type[APIRoute]:
    """A route whose POST takes its place in the queue before its body is read."""

    class QueuedRoute(FormRoute):
        def admission(self, request: Request) -> AbstractContextManager[None]:
            return queue.place_for(request) if request.method == "POST" else nullcontext()

    return QueuedRoute


def document(part: UploadFile | str) -> bytes:
    """A small file, or its text. Always bytes: to the readers, a string would be a path on this machine."""
    if isinstance(part, str):
        return part.encode()
    return part.file.read(MAX_BYTES + 1)
