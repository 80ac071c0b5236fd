"""Video files, cameras and image stacks, as frames with their true times."""

from .frames import Frame, Video
from .sources import open_video, read_video
from .writer import VideoWriter

__all__ = ["Frame", "Video", "VideoWriter", "open_video", "read_video"]
