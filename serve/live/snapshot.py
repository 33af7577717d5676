"""A camera's latest frame as a picture for people. It is made when it is asked for, and is never stored."""

from datetime import datetime

from heatcount.imaging.pixels import Image, Modality, resize
from heatcount.reporting.overlays import draw_caption, picture_file
from heatcount.serve.live.camera import LiveCamera
from heatcount.serve.problems import RefusedError

# The last frame of a camera that is not live is darkened by this factor.
_DIMMING = 2


def snapshot(camera: LiveCamera, overlay: bool = True, on: Modality | None = None) -> tuple[bytes, datetime]:
    """A JPEG of the frame's size, and the frame's time. Unless the camera is live, it shows its state and no count."""
    # The result first: it is withdrawn before the status changes.
    result = camera.result
    status = camera.status
    shot = camera.last_shot
    if shot is None:
        raise RefusedError(503, f"'{camera.name}' has sent no frame yet: it is {status.state}.", retry_seconds=1)
    if overlay and result and status.state == "live":
        return picture_file(result.overlay(on), ".jpg"), status.time
    image: Image = resize(shot.pair.images.get(on or "thermal", shot.pair.frame), *shot.pair.size)
    if overlay and status.state != "live":
        image = draw_caption(image // _DIMMING, f"{status.state}; frame of {shot.time:%Y-%m-%d %H:%M:%S} UTC")
    return picture_file(image, ".jpg"), shot.time
