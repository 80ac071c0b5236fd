"""The type and the valid range of every setting. Values and their meanings are in `conf/`."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

from ...runtime import limits
from ...runtime.cascade.cascade import DESCRIPTORS
from ...settings import check


@dataclass
class DataSettings:
    train: Any
    test: Any
    format: str | None
    images: str | None
    y_up: bool
    label: str | None
    unlabelled_hidden: Any
    skip_missing: bool
    rescale: bool
    ignore_sizes: bool
    by_position: bool
    accept_predictions: bool
    page: int | None
    scheme: str | None
    mirror: Any
    groups: dict[str, list[Any]] | None
    points: Any
    boxes: str
    specimen: str | None
    validation: float | None
    folds: int
    yaw: list[float] | None
    memory_gb: float
    close_frames: int
    scale: float | None
    unit: str | None
    within: Any

    def __post_init__(self) -> None:
        if not self.train:
            raise ValueError("no labels to train on: pass data.train=LABELS")
        if self.unlabelled_hidden not in (True, False, "always"):
            raise ValueError("data.unlabelled_hidden must be true, false or always")
        if self.folds == 1:
            raise ValueError("data.folds is 1: use 2 or more, or 0 for no cross-validation")
        if self.yaw is not None and len(self.yaw) != 2:
            raise ValueError("data.yaw needs the lowest and the highest yaw, as in [-30,30]")
        check(self, "data.", boxes="auto labels points photo pose", validation=(0.001, 0.9))
        check(self, "data.", folds=(0, 1000), memory_gb=(0.01, 4096), close_frames=(0, 1e9))


@dataclass
class AugmentSettings:
    rotation: float
    scale: float
    shift: float
    loose: float
    rolled: float
    stretch: float
    bend: float
    turned: float
    yaw: float
    pitch: float
    hidden_points: str | None
    occluded: float
    blurred: float
    noise: float
    borrowed: float
    starts: int
    contrast: float
    balance: float
    occluders: str
    marks_hidden: bool
    limbs: float = 1.0

    def __post_init__(self) -> None:
        shares = ("loose", "rolled", "turned", "occluded", "blurred", "borrowed")
        check(self, "augment.", **dict.fromkeys(shares, (0, 1)), hidden_points="outline projected")
        check(self, "augment.", rotation=(0, 3.2), scale=(0, 0.5), shift=(0, 0.5), noise=(0, 50))
        check(self, "augment.", stretch=(0, 0.2), bend=(0, 0.04), yaw=(0, 85), pitch=(0, 30))
        check(self, "augment.", starts=(1, 64), contrast=(0.05, 1), balance=(0, 3))
        check(self, "augment.", occluders="squares varied lifelike")
        check(self, "augment.", limbs=(0, 3))


@dataclass
class StageSettings:
    """One entry of `model.stages`, or `model.judge`."""

    zoom: float
    outputs: int | None = None
    parametric: bool = False
    width: float = 1.0
    effort: float = 1.0
    cells: int | None = None
    anchors: int | None = None
    sparsity: float | None = None
    tree_share: float = 1.0

    def __post_init__(self) -> None:
        check(self, "a stage's ", zoom=(8, 512), width=(0.05, 16), effort=(0.01, 100), cells=(2, 8))
        check(self, "a stage's ", outputs=(5 if self.parametric else 1, 2 * limits.LANDMARKS + 4))
        check(self, "a stage's ", anchors=(1, limits.LANDMARKS), sparsity=(0, 0.999))
        check(self, "a stage's ", tree_share=(0.01, 16))


@dataclass
class ModelSettings:
    """What all kinds have. A kind's `Method` names the subclass that adds its own."""

    kind: str
    stages: list[StageSettings]
    judge: StageSettings
    descriptor: str
    cells: int
    units: int
    activation: str
    sparsity: float
    truncation: str
    selecting: float
    shape_context: int
    regressor: str
    trees: int
    depth: int
    leaves: str
    linear: bool
    anneal: bool
    tree_dropout: float
    landmark_dropout: float
    loss: str
    steps: int
    batch: int
    reuse: int
    learning_rate: float
    weight_decay: float
    leaf_decay: float
    adapt: bool
    mirrored: bool
    retry_below: float
    teacher: str | None

    def __post_init__(self) -> None:
        if not 1 <= len(self.stages) <= limits.STAGES:
            raise ValueError(f"model.stages must list 1 to {limits.STAGES} stages")
        check(self, "model.", descriptor=" ".join(DESCRIPTORS))
        check(self, "model.", activation="tanh relu silu", truncation="blocks weights")
        check(self, "model.", leaves="learned constant", selecting=(0, 0.3))
        check(self, "model.", regressor="forest perceptron", cells=(2, 8), units=(1, 1024))
        check(self, "model.", sparsity=(0, 0.999), shape_context=(0, 256), trees=(1, 4096))
        check(self, "model.", depth=(1, 12), tree_dropout=(0, 0.9), landmark_dropout=(0, 0.9))
        check(self, "model.", steps=(1, 10**8), batch=(2, 65536), reuse=(1, 100))
        check(self, "model.", learning_rate=(1e-9, 1), weight_decay=(0, 10), retry_below=(0, 0.99))

    def steps_for(self, spec: StageSettings) -> int:
        """The number of training steps for a stage."""
        return max(2, round(self.steps * spec.effort))


@dataclass
class HeatMapSettings:
    kind: str
    length: float
    width: int
    pixels: float
    steps: int | None
    batch: int
    learning_rate: float

    def __post_init__(self) -> None:
        if self.width % 16:
            raise ValueError("model.width must be a multiple of 16")
        check(self, "model.", length=(24, 900), width=(16, 224), pixels=(1e5, 1e14))
        check(self, "model.", steps=(1, 10**8), batch=(2, 4096), learning_rate=(1e-9, 1))


@dataclass
class FinderSettings:
    train: Any
    any_heading: bool | None
    roll: float
    mirror: bool
    smallest: float | None
    unlabelled: float
    obscured: float
    steps: int | None
    round_steps: int | None
    batch: int | None
    scanner_effort: float
    scanner_width: int
    verifier_width: int
    learning_rate: float
    scans: int | None

    def __post_init__(self) -> None:
        if not isinstance(self.train, bool) and self.train not in ("auto", "only"):
            raise ValueError(f"finder.train is {self.train!r}: use auto, true, false or only")
        if self.scanner_width % 8 or self.verifier_width % 8:
            raise ValueError("finder.scanner_width and verifier_width must be multiples of 8")
        check(self, "finder.", roll=(0, 60), smallest=(1, 10**5), unlabelled=(0, 0.5))
        check(self, "finder.", steps=(1, 10**8), batch=(6, 4096), scanner_effort=(0, 100))
        check(self, "finder.", scanner_width=(8, 224), verifier_width=(8, 224), scans=(1, 100))
        check(self, "finder.", learning_rate=(1e-9, 1), obscured=(0, 3), round_steps=(2, 10**8))


@dataclass
class RefinerSettings:
    train: Any = "auto"
    reach: float = 1.0
    after: int = 3
    steps: int | None = None
    batch: int = 64
    width: int | None = None
    learning_rate: float = 0.03

    def __post_init__(self) -> None:
        if not isinstance(self.train, bool) and self.train != "auto":
            raise ValueError(f"refiner.train is {self.train!r}: use auto, true or false")
        if self.width and self.width % 8:
            raise ValueError("refiner.width must be a multiple of 8")
        check(self, "refiner.", reach=(0.1, 10), steps=(2, 10**8), batch=(2, 4096))
        check(self, "refiner.", width=(8, 224), learning_rate=(1e-9, 1), after=(1, limits.STAGES))


@dataclass
class TrainerSettings:
    accelerator: str
    devices: int
    num_nodes: int
    threads: int | None
    scenes: str
    tensorboard: bool
    progress: bool
    precision: str = "32-true"
    callbacks: Any = None
    logger: Any = None
    profiler: Any = None

    def __post_init__(self) -> None:
        check(self, "trainer.", accelerator="auto cpu gpu cuda", scenes="auto numba torch")
        check(self, "trainer.", devices=(1, 1024), num_nodes=(1, 1024), threads=(1, 1024))
        check(self, "trainer.", precision="32 32-true 16-mixed bf16-mixed")

    @property
    def processes(self) -> int:
        return self.devices * self.num_nodes


@dataclass
class Settings:
    """All the settings of a run, grouped as in `conf/`."""

    data: DataSettings
    augment: AugmentSettings
    finder: FinderSettings
    trainer: TrainerSettings
    output: str | None
    init: str | None
    terms: str | None
    seed: int
    resume: bool
    overwrite: bool
    model: Any = field(default=None)
    refiner: RefinerSettings = field(default_factory=RefinerSettings)
    # While the labels have yet to choose the family: these settings, but for heat maps.
    for_maps = cast("Settings | None", None)
    cascade_for = cast("str | None", None)  # or else the setting that ruled heat maps out

    def __post_init__(self) -> None:
        check(self, "", seed=(0, 2**31))
        if self.resume and (self.overwrite or not self.output):
            raise ValueError("resume=true needs output=RUN, and cannot go with overwrite=true")
        if not self.finder.scanner_effort and not (self.init and self.finder.train == "only"):
            raise ValueError(
                "finder.scanner_effort=0 keeps a scanner: it needs init= and finder.train=only"
            )

    def of_kind(self, kind: str) -> "Settings":
        """With the family chosen, if it was open."""
        return self.for_maps if self.for_maps and kind == "heatmaps" else replace(self)
