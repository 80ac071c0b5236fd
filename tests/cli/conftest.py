import signal

import pytest
from helpers import RELEASED
from lab_samples import write_video

import nforest
from nforest.cli.journal import Journal


@pytest.fixture
def stop_after(monkeypatch):
    """Once so many more lines of a journal are saved, sends SIGTERM or raises as Ctrl-C does."""
    append, plan = Journal.append, {"left": 0}

    def counted(self, entry):
        start = append(self, entry)
        plan["left"] -= 1
        if plan["left"] == 0 and plan["error"]:
            raise plan["error"]
        if plan["left"] == 0:
            signal.raise_signal(signal.SIGTERM)
        return start

    monkeypatch.setattr(Journal, "append", counted)
    return lambda count, error=None: plan.update(left=count, error=error)


@pytest.fixture
def clip(folder):
    """videos/clip.mp4, with twelve frames of a star that stands still."""
    star = nforest.read_image(RELEASED / "photos/star0002.png")
    return write_video(folder / "videos/clip.mp4", [star] * 12).relative_to(folder)
