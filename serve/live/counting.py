"""Where a camera's pairs are counted: by this process's models, or by another server."""

import base64
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import httpx
import numpy as np
import simplejpeg

from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Camera, Pair
from heatcount.imaging.pixels import resize
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region, regions_as_json
from heatcount.inference.result import CountResult
from heatcount.serve.live.site import Endpoint
from heatcount.serve.schemas import CountResponse

_REMOTE_TIMEOUT_SECONDS = 10
_JPEG_QUALITY = 95


class Counting(Protocol):
    """A `model` is a name, or None for the default at that moment."""

    def calibration(self, model: str | None) -> Camera:
        """What the model, and the server's own flags, say of every camera."""

    def count(self, pair: Pair, regions: Sequence[Region], model: str | None, max_side: int | None) -> CountResult:
        """Count a pair that is scaled and aligned already."""


class LocalCounting:
    """With the counters that `choose` gives for a name."""

    def __init__(
        self, choose: Callable[[str | None], Counter], on_result: Callable[[CountResult], None] | None = None
    ) -> None:
        self._choose = choose
        self._on_result = on_result

    def calibration(self, model: str | None) -> Camera:
        """As `Counting.calibration`."""
        return self._choose(model).camera

    def count(self, pair: Pair, regions: Sequence[Region], model: str | None, max_side: int | None) -> CountResult:
        """As `Counting.count`."""
        result = self._choose(model).adjusted(max_side=max_side).count_pair(pair, regions=regions)
        if self._on_result:
            self._on_result(result)
        return result


class RemoteCounting:
    """Through `POST /v1/count` of another heatcount server, or of a Ray Serve deployment."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._url = f"{endpoint.url.rstrip('/')}/v1/count"
        self._client = endpoint.client(_REMOTE_TIMEOUT_SECONDS)
        if endpoint.secret:
            self._client.headers["authorization"] = f"Bearer {endpoint.secret.strip()}"

    def close(self) -> None:
        """Drop its connections."""
        self._client.close()

    def calibration(self, model: str | None) -> Camera:
        """Nothing: only the site file calibrates such a camera."""
        return Camera()

    def count(self, pair: Pair, regions: Sequence[Region], model: str | None, max_side: int | None) -> CountResult:
        """As `Counting.count`. The images travel as JPEG."""
        files: dict[str, bytes] = {}
        for modality, image in pair.images.items():
            pixels = np.ascontiguousarray(resize(image, *pair.size))
            files[modality] = simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY)
        fields = {"density": "true"}
        if regions:
            fields["regions"] = json.dumps(regions_as_json(regions))
        if model:
            fields["model"] = model
        if max_side:
            fields["max_side"] = str(max_side)
        answer = self._post(files, fields)
        density = np.load(io.BytesIO(base64.b64decode(answer.density or "")))
        warnings: list[InputWarning] = [*pair.warnings, *answer.warnings]
        result = CountResult(answer.count, density, pair, warnings, answer.model, answer.timings_ms, answer.runtime)
        return replace(
            result,
            regions={name: people.model_dump(exclude_none=True) for name, people in answer.regions.items()},
            shapes=[region.in_frame(pair.size) for region in regions],
            interval=answer.interval,
        )

    def _post(self, files: dict[str, bytes], fields: dict[str, str]) -> CountResponse:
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
