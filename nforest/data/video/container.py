"""What a video file says that it holds. OpenCV's count of frames may be the length of the sound."""

from dataclasses import dataclass
from pathlib import Path

from pymediainfo import MediaInfo

_COUNTED = ("MPEG-4", "QuickTime", "AVI")  # these list every frame; the others give a duration


@dataclass(frozen=True)
class Container:
    format: str
    frames: int | None
    seconds: float | None
    even: bool  # whether frames are known to be evenly spaced: AVI leaves pauses as empty ones
    cut: bool  # whether the file is shorter than it says

    def shortfall(self, frames: int, seconds: float) -> str | None:
        """What is wrong if the video ended after so many frames and seconds."""
        if not self.frames or frames >= self.frames:
            return None
        slack = 0.5 if self.format in _COUNTED else 2.5  # frames
        early = self.seconds and seconds < self.seconds * (1 - slack / self.frames)
        if not (self.cut or early):
            return None
        closed_up = self.format == "AVI" and not self.cut
        return (
            f"ends early or is damaged: only {frames} of its {self.frames} frames were read"
            + ", and times after the damage may be early" * closed_up
        )


def read_container(path: Path) -> Container:
    with open(path, "rb") as file:
        info = MediaInfo.parse(file)
    whole, track = info.general_tracks[0], next(iter(info.video_tracks), None)
    if track is None or not track.frame_count or not track.duration:
        return Container(str(whole.format), None, None, even=False, cut=False)
    counted, cut = whole.format in _COUNTED, whole.istruncated == "Yes"
    seconds = float(track.duration) / 1000
    of_sound = not counted and info.audio_tracks and seconds >= float(whole.duration or 0) / 1000
    return Container(
        str(whole.format),
        int(track.frame_count),
        None if of_sound else seconds,
        even=counted and whole.format != "AVI" and track.frame_rate_mode == "CFR",
        cut=cut,
    )
