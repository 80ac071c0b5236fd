"""Record what the trained networks make of some validation photos, for export to check."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...evaluation.reference import Reference
from ...runtime.frames import as_complex, as_points, fit_frame
from ..samples.buffer import Batch, join
from ..samples.sampler import StageSampler

_MOST = 200


@torch.no_grad()
def extend_reference(folder: Path, sampler: StageSampler, step: Callable[[Batch], Tensor]) -> None:
    """Take the trained networks' shapes through one more stage. `step` gives local shapes."""
    scenes = sampler.source.unaltered.scenes(sampler.cascade)[:_MOST]
    earlier = Reference.load(folder)
    trained = earlier.trained[: len(sampler.cascade.stages)] if earlier else ()
    starts, truth = (torch.cat([getattr(s, name) for s in scenes]) for name in ("starts", "truth"))
    shapes = torch.from_numpy(as_complex(trained[-1])).to(starts) if trained else starts
    batch = join(
        sampler.batch(scene, sampler.frozen.run(scene)._replace(shapes=shape[None]))
        for scene, shape in zip(scenes, shapes, strict=True)
    )
    centres, axes = fit_frame(sampler.mean, shapes)
    shapes = centres + axes * torch.view_as_complex(step(batch))
    first, labels, last = (as_points(x.cpu().numpy()) for x in (starts, truth, shapes))
    patches = tuple(scene.images[0].cpu().numpy() for scene in scenes)
    weights = torch.cat([scene.weights for scene in scenes]).cpu().numpy()
    sizes = np.array([scene.zoom for scene in scenes])
    Reference(patches, sizes, first, labels, weights, (*trained, last)).save(folder)
