"""Counting a site's pairs on another server."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass

import httpx
import numpy as np
import simplejpeg

from heatcount.errors import HeatcountError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import resize
from heatcount.inference.regions import Region, regions_as_json
from heatcount.inference.result import CountResult
from heatcount.serve.live.site import Endpoint
from heatcount.serve.schemas import CountResponse

_REMOTE_TIMEOUT_SECONDS = 10
_JPEG_QUALITY = 95


class CountingServer:
    """Another heatcount server, or a Ray Serve deployment."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._url = f"{endpoint.url.rstrip('/')}/v1/count"
        self._client = endpoint.client(_REMOTE_TIMEOUT_SECONDS)
        if endpoint.secret:
            self._client.headers["authorization"] = f"Bearer {endpoint.secret.strip()}"

    def close(self) -> None:
        """Drop its connections."""
        self._client.close()

    def counter(self, model: str | None, settings: CameraSettings) -> "RemoteCounter":
        """`model` is one of that server's names, or None for its default."""
        return RemoteCounter(self, model, settings)

    def post(self, files: dict[str, bytes], fields: dict[str, str]) -> CountResponse:
        """Its answer to `POST /v1/count`."""
        try:
            answer = self._client.post(self._url, files=files, data=fields)
        except httpx.HTTPError as error:
            raise HeatcountError(f"The counting server cannot be reached ({type(error).__name__}).") from None
        if answer.headers.get("content-type") == "application/problem+json":
            raise HeatcountError(f"The counting server refused: {answer.json()['detail']}")
        try:
            return CountResponse.model_validate_json(answer.content)
        except ValueError:
            raise HeatcountError(f"The counting server answered {answer.status_code}, with no count.") from None


@dataclass(frozen=True)
class RemoteCounter:
    """A `PairCounter`. The images are read here, and travel as JPEG."""

    server: CountingServer
    model: str | None
    camera_settings: CameraSettings

    def count_pair(self, pair: Pair, *, regions: Sequence[Region] | None, scale: float | None) -> CountResult:
        """As `Counter.count_pair`."""
        files: dict[str, bytes] = {}
        for modality, image in pair.images.items():
            pixels = np.ascontiguousarray(resize(image, *pair.size))
            files[modality] = simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY)
        # The camera's other settings have been applied to the pair already.
        fields = {"density": "true", "model": self.model, "max_side": self.camera_settings.max_side, "scale": scale}
        if regions:
            fields["regions"] = json.dumps(regions_as_json(regions))
        answer = self.server.post(files, {name: str(value) for name, value in fields.items() if value})
        return CountResult(
            answer.count,
            np.load(io.BytesIO(base64.b64decode(answer.density or ""))),
            pair,
            [*pair.warnings, *answer.warnings],
            model=answer.model,
            timings_ms=answer.timings_ms,
            runtime=answer.runtime,
            regions={name: people.model_dump(exclude_none=True) for name, people in answer.regions.items()},
            shapes=[region.in_frame(pair.size) for region in regions or ()],
            interval=answer.interval,
            model_sha256=answer.model_sha256,
            scale=answer.scale,
            person_size=answer.person_size,
        )
