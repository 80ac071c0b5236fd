"""A frozen finder: a scanner that proposes specimens, and a verifier that looks again at each."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..convnet import ConvNet
from ..records import require

KIND = "finder"
# A specimen's size is the longer side of its upright box.
CELL = 8  # the scanner answers once for this many pixels each way
SPAN = 16  # for specimens from this size to twice it
TYPICAL = SPAN * math.sqrt(2)
CROP, VIEW = 40, 24  # the verifier sees a square of CROP pixels, in which a specimen spans VIEW
# Both networks give the logit of a specimen, then its shift across and down in sizes, the logarithm
# of its relative size, and its turn in radians. The verifier adds the logarithm of its width over
# its height, and the logit that it is the right way up.
THERE, SHIFT, GROWTH, ASPECT, UPRIGHT = 0, 1, 3, 5, 6
SCANNER_OUTPUTS, VERIFIER_OUTPUTS = 5, 7
PIXELS = 640 * 360  # the most that a search scans in its finest octave, unless a finder needs more
ALWAYS_FOUND = 68  # the width that a search goes down to in any photo, however many pixels it has


@dataclass(frozen=True)
class Evidence:
    """The weights that add up to the logit of a specimen's score."""

    scanner: float = 0.0
    verifier: float = 1.0
    landmarks: float = 0.0  # of the logit of a fit's confidence, where there is a fit
    bias: float = 0.0

    def __post_init__(self) -> None:
        positive = min(self.scanner, self.landmarks) >= 0 and self.verifier > 0
        require(positive, "its weights must not be negative, and the verifier's must be positive")


@dataclass(frozen=True, eq=False)
class FrozenFinder:
    scanner: ConvNet
    verifier: ConvNet
    aspect: float  # a typical upright box's width over its height
    smallest: float  # the width that a search goes down to by default
    pixels: int = (
        PIXELS  # unless its finest octave would then be larger than this: see `usual_step`
    )
    any_heading: bool = False  # every search tries all four quarter turns
    symmetric: bool = False  # an upright specimen's mirror image is one too
    propose_above: float = -2.0  # the scanner's logit
    evidence: Evidence = Evidence()
    info: dict[str, Any] = field(default_factory=dict)  # training settings and measured figures

    def __post_init__(self) -> None:
        outputs = self.scanner.outputs, self.verifier.outputs
        require(outputs == (SCANNER_OUTPUTS, VERIFIER_OUTPUTS), "a network has the wrong outputs")
        cells = [self.scanner.sides(CELL * count)[-1] for count in (4, 5, 64)]
        require(cells == [4, 5, 64], f"the scanner must answer once for every {CELL} pixels")
        sides = self.verifier.sides(CROP)
        require(min(sides) == sides[-1] == 1, f"the verifier must answer once for {CROP} pixels")
        require(0.01 <= self.aspect <= 100, "the aspect is not from 0.01 to 100")
        require(self.smallest > 0 and self.pixels > 0, "smallest and pixels must be positive")

    @property
    def kind(self) -> str:
        return KIND

    def step(self, width: float) -> float:
        """The photo's pixels to one of the scanner's, to find specimens from `width` up."""
        return max(0.5, round(4 * width / min(self.aspect, 1) / SPAN) / 4)

    def usual_step(self, height: int, width: int) -> float:
        """The same with no `smallest`: a large photo's smallest specimens are left out."""
        affordable = round(4 * math.sqrt(height * width / self.pixels)) / 4
        return max(self.step(self.smallest), min(affordable, self.step(ALWAYS_FOUND)))
