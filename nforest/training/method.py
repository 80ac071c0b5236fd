"""What the stage loop needs from a kind of model."""

from typing import Any, ClassVar

import torch

from ..runtime.cascade import Cascade
from .device.stage import TorchStage
from .session import Session
from .settings import ModelSettings, Settings, StageSettings


class Method:
    settings_type: ClassVar[type[ModelSettings]] = ModelSettings
    fine_tunes: ClassVar[bool] = True

    def __init__(self, session: Session) -> None:
        self.session = session

    @classmethod
    def on_device(cls, cascade: Any, stage: Any, device: torch.device) -> Any:
        """A frozen stage as a `TorchStage`, for drawing samples without numba."""
        return TorchStage(stage, device)

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        """Refuse, before any work, settings that this many training examples cannot serve."""

    def begin(self, **shared: Any) -> Cascade:
        """A cascade with no stages. `shared` holds the fields of `Cascade`."""
        raise NotImplementedError

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        """Train the stage that comes after those of `cascade`, and return it frozen."""
        raise NotImplementedError
