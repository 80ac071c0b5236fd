"""Train from Python, with the settings of the command line."""

from pathlib import Path
from typing import Any

from ..loading import load_either
from ..runtime.atomic import StrPath
from .cascade.gnf import GnfMethod
from .config.compose import compose_settings
from .config.hardware import Hardware, torch_to_ourselves
from .labels.reading import LabelSource, describe_source
from .lightning.module import StageDataModule, StageModule
from .lightning.trainer import Attachments
from .run.inputs import Inputs
from .run.job import run


def train(
    labels: LabelSource,
    output: StrPath,
    *overrides: str,
    callbacks: Any = None,
    logger: Any = None,
    profiler: Any = None,
) -> Any:
    """What `nforest.train` runs."""
    settings = compose_settings(overrides, describe_source(labels), str(output))
    run(settings, Path(output), labels, Attachments(callbacks, logger, profiler))
    return load_either(output)


def first_stage(labels: LabelSource, *overrides: str) -> tuple[StageModule, StageDataModule]:
    """The module and the data of a GNF model's first stage, to fit with a `Trainer` of your own.

    It takes what `nforest.train` takes. Afterwards, `module.network.freeze()` gives the stage.
    """
    settings = compose_settings(overrides, describe_source(labels), None)
    inputs = Inputs(settings.of_kind("gnf"), labels, Hardware(settings.trainer))
    if inputs.view or not isinstance(method := inputs.method(), GnfMethod):
        raise ValueError(f"first_stage builds GNF stages, not {settings.model.kind} ones")
    cascade, spec = method.empty_cascade(), method.settings.stages[0]
    with torch_to_ourselves(method.source.hardware):
        method.source.seed_torch("stage1")
        _, regressor, objective = method.prepare(cascade, spec)
    buffer = method.source.buffer("stage1", objective.draw, method.settings.steps_for(spec))
    module = method.module_type(regressor, objective.loss, regressor.parameter_groups(), "stage1")
    return module, StageDataModule(buffer, objective.validation)
