"""AFLW2000-3D and 300W-LP: a MATLAB file for each photo, 1-based."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from .source import Source
from .text import check_count

_FIELDS = ["pt3d_68", "pt2d", "pts_2d", "Pose_Para"]


def read(source: Source) -> None:
    path, fields, origin = source.path, _load(source.path), None
    if "pt3d_68" in fields:
        points = fields["pt3d_68"][:2].T
    elif "pt2d" not in fields:
        raise ValueError("it has neither pt3d_68 nor pt2d, so it is not from AFLW2000 or 300W-LP")
    elif fields["pt2d"].shape[1] == 68:
        points, origin = _load(_landmark_file(path))["pts_2d"], _source_photo(path.stem)
    else:
        points = np.where(fields["pt2d"][:1] == -1, math.nan, fields["pt2d"]).T
    if len(points) == 68:
        source.scheme = "ibug68"
    yaw = math.degrees(fields["Pose_Para"].ravel()[1]) if "Pose_Para" in fields else None
    image = source.image(source.photo_named(path.stem) or f"{path.stem}.jpg")
    source.add(image, points.astype(float) - 1, written=points, yaw=yaw, source=origin)


def _source_photo(stem: str) -> str:
    """A view is named SET_photo_view or SET_photo_face_view, and photos have numbers."""
    match = re.match(r"\D*\d+", stem)
    return match[0] if match else stem


def _load(path: Path) -> dict[str, Any]:
    require_extra("lab", "scipy")
    import scipy.io

    try:
        for name, shape, _ in scipy.io.whosmat(path):
            check_count(math.prod(shape) // 3 if name in _FIELDS else 0)
        fields: dict[str, Any] = scipy.io.loadmat(path, variable_names=_FIELDS)
    except Exception as error:  # scipy raises many kinds for a damaged file
        raise ValueError(f"it is not a readable MATLAB 5 file ({error})") from None
    return fields


def _landmark_file(path: Path) -> Path:
    """In 300W-LP, pt2d belongs to the photo that this view was made from."""
    name, folder = f"{path.stem}_pts.mat", path.resolve().parent
    subset = folder.name.removesuffix("_Flip")
    if subset != folder.name:
        raise ValueError("300W-LP has no landmark files for its _Flip folders: leave them out")
    for place in (
        folder.parent / "landmarks" / subset,
        folder / "landmarks",
        folder.parent / "landmarks",
    ):
        if (place / name).is_file():
            return place / name
    raise ValueError(
        "it is from 300W-LP, whose pt2d belongs to the source photo: "
        f"put {name} in landmarks/{subset}"
    )
