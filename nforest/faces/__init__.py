"""Geometry of fitted faces: head pose and position, and aligned crops for recognition models."""

from .crops import aligned_crop
from .pose import head_pose, head_position, head_rotation, head_transform

__all__ = ["aligned_crop", "head_pose", "head_position", "head_rotation", "head_transform"]
