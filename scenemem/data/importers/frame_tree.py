"""ROS's tree of coordinate frames, which gives a frame's pose in the root at any time."""

from collections import defaultdict
from typing import Any

import numpy as np

from scenemem import geometry
from scenemem.data.importers import pairing
from scenemem.data.importers.trajectory import from_quaternions


def time_of(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def frame_of(message: Any) -> str:
    return message.header.frame_id.lstrip("/")


class FrameTree:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._links: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._fixed: set[str] = set()

    def add(self, message: Any, child: str, fixed: bool = False) -> None:
        """A stamped transform, pose or odometry."""
        child, inner = child.lstrip("/"), message
        while hasattr(inner, "pose"):
            inner = inner.pose
        if hasattr(inner, "transform"):
            p, q = inner.transform.translation, inner.transform.rotation
        else:
            p, q = inner.position, inner.orientation
        self._parents[child] = frame_of(message)
        self._links[child].append((time_of(message), p.x, p.y, p.z, q.x, q.y, q.z, q.w))
        self._fixed |= {child} if fixed else set()

    def cut(self, frame: str) -> None:
        """Forget what it and its ancestors hang from."""
        for each in self.lineage(frame):
            self._parents.pop(each, None)
            self._links.pop(each, None)
            self._fixed.discard(each)

    def lineage(self, frame: str) -> list[str]:
        """From it up to its root."""
        frames = [frame]
        while frames[-1] in self._parents and self._parents[frames[-1]] not in frames:
            frames.append(self._parents[frames[-1]])
        return frames

    def moves(self, frame: str) -> bool:
        return any(self._is_moving(each) for each in self.lineage(frame)[:-1])

    def poses(self, frame: str, stamps: np.ndarray) -> tuple[np.ndarray, geometry.Poses]:
        """Which of these times have a pose, and those poses."""
        kept, poses = np.arange(len(stamps)), np.tile(np.eye(4), (len(stamps), 1, 1))
        for each in self.lineage(frame)[:-1]:
            rows = np.array(self._links[each])
            links = from_quaternions(rows[:, 4:], rows[:, 1:4])
            if self._is_moving(each):
                paired = pairing.by_time(rows[:, 0], stamps[kept])
                kept, poses = kept[paired.images], paired.blend(links) @ poses[paired.images]
            else:
                poses = links[-1] @ poses
        return kept, poses

    def _is_moving(self, frame: str) -> bool:
        return frame not in self._fixed and len({link[1:] for link in self._links[frame]}) > 1
