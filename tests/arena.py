"""A stand-in for a model of animals, which sees a script in place of pixels.

It has a real model's faults: a fit slides onto the nearest animal, takes the heading of its start
even if that is head for tail, and cannot see an animal that lies under another.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from nforest import Landmarks, Scheme
from nforest.runtime.finder.frozen import THERE, UPRIGHT, VERIFIER_OUTPUTS, Evidence
from nforest.runtime.frames import as_complex, as_points, fit_frame
from nforest.runtime.spec import Framing

LENGTH = 60
MEAN = np.array([0.5, 0.15j, -0.5, -0.15j])
FRAME = np.zeros((600, 800), np.uint8)


@dataclass
class Animal:
    place: complex
    heading: complex = 1
    confidence: float = 0.95
    real: float = 6.0  # the finder's logit

    @property
    def points(self):
        return as_points(self.place + LENGTH * self.heading * MEAN)


class Arena:
    def __init__(self, whole_photo=False):
        self.whole_photo, self.animals, self.kind = whole_photo, [], "gnf"
        cascade = SimpleNamespace(mean=MEAN)
        self.spec = SimpleNamespace(cascade=cascade, any_pose=True, framing=Framing(0, 0, 1))
        self.finder = SimpleNamespace(look=self._look, frozen=SimpleNamespace(evidence=Evidence()))

    def play(self, tracker, film):
        """A film has a list for each frame. Its first animal is on top, and None is out of view."""
        results = []
        for index, animals in enumerate(film):
            self.animals = []
            for animal in filter(None, animals):
                if not self._near(animal.place, 0.4):
                    self.animals.append(animal)
            results.append(tracker.update(np.broadcast_to(np.uint8(index % 2), FRAME.shape)))
        return results

    def _near(self, place, lengths):
        nearest = min(self.animals, key=lambda animal: abs(animal.place - place), default=None)
        return nearest if nearest and abs(nearest.place - place) < lengths * LENGTH else None

    def _result(self, animals):
        points = np.array([animal.points for animal in animals], np.float32).reshape(-1, 4, 2)
        confidence = np.array([animal.confidence for animal in animals], np.float32)
        ones, scheme = np.ones(points.shape[:2], np.float32), Scheme("custom", tuple("abcd"))
        return Landmarks(points, confidence, 5 * ones, ones, None, scheme, likelihood=ones)

    def predict(self, image, boxes):
        return self._result([])

    def fit(self, images, starts, posed, previous=None):
        centre, axis = (value.item() for value in fit_frame(MEAN, starts))
        animal = self._near(centre, 0.7) or Animal(centre, axis / abs(axis), 0.01)
        backwards = (axis / animal.heading).real < 0
        return self._result([replace(animal, heading=-animal.heading) if backwards else animal])

    def find(self, image, part=(0, 1), known=None):
        places = [as_complex(points).mean() for points in known or ()]
        free = [a for a in self.animals if all(abs(a.place - p) > 0.45 * LENGTH for p in places)]
        found = self._result(free := sorted(free, key=lambda animal: -animal.real))
        return replace(found, score=1 / (1 + np.exp([-animal.real for animal in free])))

    def _look(self, pixels, centres, axes):
        animal, outputs = self._near(centres[0], 0.2), np.zeros((1, VERIFIER_OUTPUTS))
        outputs[0, THERE] = -8
        if animal:
            outputs[0, THERE] = animal.real
            outputs[0, UPRIGHT] = 5 * (axes[0] / abs(axes[0]) / animal.heading).real
        return outputs
