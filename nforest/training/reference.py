"""What the trained networks make of some validation photos, for export to check the frozen ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ..runtime import archive
from ..runtime.frames import as_complex, as_points, fit_frame
from ..runtime.records import Array
from .folder import RunFolder
from .pool import Batch, join

if TYPE_CHECKING:
    from .sampling import StageSampler

_MOST = 200


@dataclass(frozen=True, eq=False)
class Reference:
    """Points are (N, L, 2), in the pixels of each patch."""

    patches: tuple[Array, ...]
    sizes: Array  # (N,) of the boxes
    starts: Array
    truth: Array
    weights: Array  # (N, L)
    trained: tuple[Array, ...]  # after each stage, in torch with hard routing and float weights

    @staticmethod
    def load(folder: RunFolder) -> "Reference | None":
        if not folder.reference.exists():
            return None
        reference: Reference = archive.read(folder.reference, lambda kind: Reference)
        return reference

    def distance(self, first: Array, second: Array) -> float:
        """The mean distance between two sets of points, in percent of the box."""
        lengths = np.linalg.norm(first - second, axis=2) * self.weights
        return float(100 * (lengths.mean(1) / self.sizes).mean())


@torch.no_grad()
def extend_reference(sampler: "StageSampler", step: Callable[[Batch], Tensor]) -> None:
    """Take the trained networks' shapes through one more stage. `step` gives local shapes."""
    session, index = sampler.session, len(sampler.cascade.stages)
    if not session.cluster.writes:
        return
    scenes, folder = (
        list(session.validation_scenes(sampler.cascade))[:_MOST],
        session.journal.folder,
    )
    earlier = Reference.load(folder) if index else None
    trained = earlier.trained[:index] if earlier else ()
    starts, truth = (torch.cat([getattr(s, name) for s in scenes]) for name in ("starts", "truth"))
    shapes = torch.from_numpy(as_complex(trained[-1])).to(starts) if trained else starts
    batch = join(
        sampler.batch(scene, sampler.viewer.run(scene)._replace(shapes=shape[None]))
        for scene, shape in zip(scenes, shapes, strict=True)
    )
    centres, axes = fit_frame(session.mean, shapes)
    shapes = centres + axes * torch.view_as_complex(step(batch))
    first, labels, last = (as_points(x.cpu().numpy()) for x in (starts, truth, shapes))
    patches = tuple(scene.images[0].cpu().numpy() for scene in scenes)
    weights = torch.cat([scene.weights for scene in scenes]).cpu().numpy()
    sizes = np.array([scene.zoom for scene in scenes])
    reference = Reference(patches, sizes, first, labels, weights, (*trained, last))
    archive.write(folder.reference, "reference", reference)
