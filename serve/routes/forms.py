"""Strict forms: a part that is misspelt or repeated is refused, never ignored."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Annotated, Any

from fastapi import Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, model_validator
from starlette.datastructures import UploadFile

from heatcount.inference.regions import MAX_BYTES
from heatcount.serve.problems import RefusedError

JobId = Annotated[str, Path(alias="id")]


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


def _is_blank(part: object) -> bool:
    return part == "" or (isinstance(part, UploadFile) and not part.filename and not part.size)


def chosen_model(in_form: str | None, in_query: str | None) -> str | None:
    """The model that the form or the URL names. Two different names are refused."""
    if in_form and in_query and in_form != in_query:
        raise RefusedError(422, "The form and the URL name different models. Name one.", "model")
    return in_form or in_query


def admitted_by(admit: Callable[[], None]) -> type[APIRoute]:
    """A route that calls `admit` before it reads a POST's body, which FastAPI does before any dependency."""

    class AdmittedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def admit_and_handle(request: Request) -> Response:
                if request.method == "POST":
                    admit()
                return await handle(request)

            return admit_and_handle

    return AdmittedRoute


def document(part: UploadFile | str) -> bytes:
    """A small file, or its text. Always bytes: to the readers, a string would be a path on this machine."""
    if isinstance(part, str):
        return part.encode()
    return part.file.read(MAX_BYTES + 1)
