"""Cascaded compositional learning (Zhu, Li, Loy and Tang, CVPR 2016), built on nforest."""
