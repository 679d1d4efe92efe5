"""Corrects a pose from odometry against the kept views, and against the directions of their lines.

A twist is a small motion of the camera along and about its own axes: three lengths, in units of
the scene's scale, and three angles.
"""
