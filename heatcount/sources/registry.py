"""Every kind of recording. The first that accepts a path reads it."""

from pathlib import Path

from heatcount.errors import HeatcountError
from heatcount.sources.flir_sequence import FlirSequence
from heatcount.sources.folders import refuse_address
from heatcount.sources.frame_folder import FrameFolder
from heatcount.sources.interface import FrameSource
from heatcount.sources.tiff_stack import TiffStack
from heatcount.sources.video_file import VideoFile

FRAME_SOURCES: tuple[type[FrameSource], ...] = (
    FrameFolder,
    FlirSequence,
    TiffStack,
    VideoFile,
)


def open_frames(path: Path) -> FrameSource:
    """A video, a stack or a folder of one camera's frames."""
    refuse_address(path)
    if not path.exists():
        raise HeatcountError(f"{path} does not exist. Give a video file.")
    return next(kind for kind in FRAME_SOURCES if kind.accepts(path))(path)
