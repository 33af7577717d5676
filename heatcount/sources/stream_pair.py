"""A camera's visible and thermal streams, paired by the time at which their frames arrive."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from heatcount.imaging.input_checks import shows_nothing
from heatcount.imaging.pair import Camera, Pair
from heatcount.imaging.pixels import Modality, Size, resize
from heatcount.imaging.reading import InputWarning
from heatcount.sources.stream import LiveStream, Picture, StreamState
from heatcount.sources.videos import SteadyCamera

CameraState = Literal["connecting", "live", "offline", "frozen", "obscured"]

PAIR_TOLERANCE_SECONDS = 0.25
# A stream that is further behind its partner, in seconds, is not waited for.
_LONGEST_LAG = 1.2


@dataclass(frozen=True)
class Observation:
    """What a camera shows at one moment."""

    state: CameraState
    reason: str | None = None
    """Why it is not live."""
    pair: Pair | None = None
    seconds: float = 0
    """When the pair arrived, by `time.monotonic`."""
    lost: tuple[Modality, ...] = ()
    """The stream that a live camera does without."""


class StreamPair:
    """One stream, or two of the same view. One thread at a time may `look`."""

    def __init__(
        self,
        streams: Mapping[Modality, LiveStream],
        tolerance: float = PAIR_TOLERANCE_SECONDS,
        check_obscured: bool = True,
    ) -> None:
        """Two frames are a pair if they arrived within `tolerance` seconds of each other."""
        self.streams = streams
        self.frame_size: Size | None = None
        """The last known size of the frame that regions refer to: the thermal one, if the camera has that stream."""
        self._tolerance = tolerance
        self._check_obscured = check_obscured
        self._camera = Camera()
        self._steady = SteadyCamera(self._camera)

    def look(self, camera: Camera) -> Observation:
        """The newest pair, scaled and aligned as `camera` says, or why there is none to count."""
        if camera != self._camera:
            self._camera = camera
            self._steady = SteadyCamera(camera)
        pictures = self._newest_pictures()
        states: dict[Modality, StreamState] = {}
        faults: dict[Modality, str] = {}
        for modality, stream in self.streams.items():
            states[modality], cause = stream.condition()
            if cause:
                faults[modality] = f"The {modality} stream is {states[modality]}: {cause}."
        if "connecting" in states.values():
            return Observation("connecting")
        reason = " ".join(faults.values())
        live = {modality: pictures[modality] for modality in states if states[modality] == "live"}
        frozen = {modality: pictures[modality] for modality in states if states[modality] == "frozen"}
        if not live and not frozen:
            return Observation("offline", reason)
        seconds, pair = self._paired(live or frozen)
        if self._check_obscured and shows_nothing(pair):
            reason = f"Nothing can be seen. Is the lens covered, fogged or out of focus? {reason}"
            return Observation("obscured", reason.strip(), pair, seconds)
        if not live:
            return Observation("frozen", reason, pair, seconds)
        for modality, fault in faults.items():
            message = f"{fault} The count is from the {pair.modality} stream alone."
            pair = pair.warned(InputWarning(f"{modality}_lost", message))
        return Observation("live", None, pair, seconds, tuple(faults))

    def _newest_pictures(self) -> dict[Modality, Picture]:
        """Each stream's frame at the last moment that all of them have reached."""
        arrivals = [stream.newest_arrival() for stream in self.streams.values()]
        known = [seconds for seconds in arrivals if seconds is not None]
        newest = max(known, default=0)
        moment = min((seconds for seconds in known if newest - seconds <= _LONGEST_LAG), default=0)
        pictures = {modality: stream.picture_at(moment) for modality, stream in self.streams.items()}
        return {modality: picture for modality, picture in pictures.items() if picture}

    def _paired(self, pictures: dict[Modality, Picture]) -> tuple[float, Pair]:
        warning = None
        if len(pictures) == 2:
            thermal_lag = pictures["rgb"].seconds - pictures["thermal"].seconds
            if abs(thermal_lag) > self._tolerance:
                kept: Modality = "rgb" if thermal_lag > _LONGEST_LAG else "thermal"
                pictures = {kept: pictures[kept]}
                message = (
                    f"The two streams have no frames within {self._tolerance:g} s of each other. "
                    f"The count is from the {kept} stream alone."
                )
                warning = InputWarning("unpaired", message)
        seconds = min(picture.seconds for picture in pictures.values())
        pixels = {modality: picture.pixels() for modality, picture in pictures.items()}
        pair = self._steady.read(seconds, pixels.get("rgb"), pixels.get("thermal"))
        if "thermal" in self.streams and pair.thermal is None:
            pair = self._in_thermal_view(pair)
        else:
            self.frame_size = pair.size
        if warning:
            pair = pair.warned(warning)
        return seconds, pair

    def _in_thermal_view(self, pair: Pair) -> Pair:
        """A visible image alone, cut to what the thermal camera saw, so that regions stay in place."""
        if alignment := self._camera.alignment:
            image = alignment.apply(pair.frame, self.frame_size or alignment.thermal_size)
        elif self.frame_size:
            image = resize(pair.frame, *self.frame_size)
        else:
            return pair
        if image is pair.frame:
            return pair
        return replace(pair, rgb=image, resampled=frozenset({"rgb"}))
