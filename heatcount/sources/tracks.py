"""Which of a video file's tracks is which sensor's."""

import re

import av
import numpy as np

from heatcount.imaging.appearance import Appearance
from heatcount.imaging.pixels import Modality
from heatcount.sources.pairing import MODALITY_OF_FOLDER

_NAME_TAGS = ("title", "name", "handler_name")
_NOT_FOOTAGE = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
# A track that begins later than this many packets into the file is not judged by its look.
_MOST_PACKETS = 1000


def video_tracks(container: av.container.InputContainer) -> list[av.VideoStream]:
    """Without cover pictures, thumbnails and what cannot be decoded."""
    return [track for track in container.streams.video if track.codec_context and not track.disposition & _NOT_FOOTAGE]


def tracks_by_sensor(container: av.container.InputContainer) -> dict[Modality, int]:
    """Each sensor's stream index, from the tracks' names or else their first frames. Empty unless both are certain."""
    tracks = video_tracks(container)
    kinds = {track.index: _named_sensor(track) for track in tracks}
    if len(tracks) == 2 and not any(kinds.values()):
        kinds |= _sensors_by_look(container, tracks)
    found: dict[Modality, int] = {}
    for index, kind in kinds.items():
        if kind:
            found.setdefault(kind, index)
    unnamed = [index for index, kind in kinds.items() if kind is None]
    if len(tracks) == 2 and len(found) == 1 and unnamed:
        found["rgb" if "thermal" in found else "thermal"] = unnamed[0]
    return found if len(found) == 2 else {}


def _named_sensor(track: av.VideoStream) -> Modality | None:
    name = " ".join(value for tag, value in track.metadata.items() if tag.lower() in _NAME_TAGS)
    kinds = {MODALITY_OF_FOLDER.get(word) for word in re.findall(r"[a-z]{2,}", name.lower())} - {None}
    return kinds.pop() if len(kinds) == 1 else None


def _sensors_by_look(container: av.container.InputContainer, tracks: list[av.VideoStream]) -> dict[int, Modality]:
    """Only a visible camera shows natural colours."""
    looks: dict[int, Appearance] = {}
    try:
        for _, packet in zip(range(_MOST_PACKETS), container.demux(tracks), strict=False):
            for frame in packet.decode():
                if isinstance(frame, av.VideoFrame) and packet.stream.index not in looks:
                    pixels = frame.to_ndarray(format="rgb24")
                    looks[packet.stream.index] = Appearance(np.asarray(pixels, np.uint8))
            if len(looks) == len(tracks):
                return {index: "rgb" if look.has_natural_colour else "thermal" for index, look in looks.items()}
    except av.FFmpegError:
        # Damage is reported when the track is read.
        return {}
    return {}
