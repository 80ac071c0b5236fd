"""The settings that compositional models add."""

from dataclasses import dataclass, field

from nforest.runtime import limits
from nforest.settings import check
from nforest.training import ModelSettings

from ..nn.qp import require_qpth

_FEWEST = 10  # training samples in a domain


@dataclass
class ComposedSettings(ModelSettings):
    domains: int
    appearance: float
    composition: str
    exclusion: bool
    composer_trees: int
    composer_depth: int
    qp_steps: int
    grown_depth: int = field(default=7, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domains < 1 or self.domains & (self.domains - 1) or self.domains > limits.DOMAINS:
            raise ValueError(
                f"model.domains is {self.domains}: use a power of two, up to {limits.DOMAINS}"
            )
        check(self, "model.", composition="qp grown softmax classifier posterior")
        check(self, "model.", appearance=(0, 10), grown_depth=(1, 12))
        check(self, "model.", composer_trees=(1, 1024), composer_depth=(1, 8), qp_steps=(0, 10**6))
        check(self, "model.", descriptor="orientations", leaves="learned")
        leaves = len(self.stages) * self.composer_trees * 2**self.grown_depth
        if self.grown and 4 * self.domains**2 * leaves > limits.MODEL_BYTES / 2:
            raise ValueError(
                f"grown forests for {self.domains} domains would not fit in a model file: "
                "lower model.grown_depth or model.composer_trees"
            )
        if self.through_qp:
            require_qpth()

    @property
    def grown(self) -> bool:
        """Whether the composer is grown split by split, and not trained by gradient."""
        return self.composition in ("grown", "posterior")

    @property
    def through_qp(self) -> bool:
        """Whether some steps of training go through qpth."""
        return self.composition == "qp" and self.domains > 1 and self.qp_steps > 0

    def check_data(self, examples: int) -> None:
        if self.domains > 1 and examples < _FEWEST * self.domains:
            most = 1 << max(0, (examples // _FEWEST).bit_length() - 1)
            raise ValueError(
                f"model.domains={self.domains} is too many for {examples} training samples, "
                f"as each domain needs {_FEWEST}: use model.domains={most}"
            )


@dataclass
class PixelSettings(ComposedSettings):
    radius: float
    pixels: int
    local_trees: int
    local_depth: int
    tries: int
    visibility: bool
    samples: int
    ridge: float
    domain_ridge: float
    held_out: float
    negatives: float = field(default=0.25, kw_only=True)
    followed: float = field(default=0.7, kw_only=True)
    posed: bool = field(default=False, kw_only=True)
    roll: bool = field(default=True, kw_only=True)
    overlap: int = field(default=4, kw_only=True)
    own_forests: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check(
            self, "model.", radius=(1, 64), pixels=(8, 256), local_trees=(1, 256), tries=(1, 10**4)
        )
        check(self, "model.", local_depth=(1, 8), samples=(100, 10**7), held_out=(0, 0.5))
        check(self, "model.", negatives=(0, 4), followed=(0, 1), overlap=(1, limits.DOMAINS))
        check(self, "model.", ridge=(1e-3, 1e9), domain_ridge=(1e-3, 1e9))
        if self.pixels % 8:
            raise ValueError(f"model.pixels is {self.pixels}: use a multiple of 8")

    @property
    def separate(self) -> bool:
        """Whether the domains descend on forests other than those that score their estimates."""
        return self.own_forests and self.domains > 1
