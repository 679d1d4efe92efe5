"""A slow ray caster of textured boxes, as an answer that shares no code with the product."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from scenemem.frames import Frames

_NOISE = gaussian_filter(
    np.random.default_rng(0).normal(size=(3, 48, 48, 48)), (0, 1, 1, 1), mode="wrap"
)


def camera(x, y, z, yaw):
    c, s = np.cos(yaw), np.sin(yaw)
    return np.array([[s, 0, c, x], [-c, 0, s, y], [0, -1, 0, z], [0, 0, 0, 1]])


def photograph(room, solids, poses, size=(48, 64), focal=40.0):
    """Frames from inside the box `room`, with the boxes `solids` in it; each is (low, high)."""
    v, u = np.indices(size) + 0.5
    local = np.stack([(u - size[1] / 2) / focal, (v - size[0] / 2) / focal, np.ones(size)], -1)
    images, depths = [], []
    for pose in poses:
        rays, origin = local @ pose[:3, :3].T + 1e-12, pose[:3, 3]
        depth = np.maximum(*((np.array(corner) - origin) / rays for corner in room)).min(-1)
        for solid in solids:
            a, b = ((np.array(corner) - origin) / rays for corner in solid)
            enter, leave = np.minimum(a, b).max(-1), np.maximum(a, b).min(-1)
            depth = np.where((enter > 0) & (enter < leave), np.minimum(depth, enter), depth)
        points = np.moveaxis(origin + depth[..., None] * rays, -1, 0)
        grain = [
            sum(map_coordinates(each, points * k, order=1, mode="grid-wrap") for k in (2, 9))
            for each in _NOISE
        ]
        images.append((128 + 200 * np.stack(grain, -1)).clip(0, 255).astype(np.uint8))
        depths.append(depth.astype(np.float32))
    intrinsics = np.tile([focal, focal, size[1] / 2, size[0] / 2], (len(poses), 1))
    return Frames(np.stack(images), np.array(poses), intrinsics, np.stack(depths))


ROOM, PILLAR = ((-4, -3, 0), (4, 3, 3)), ((2.5, -0.5, 0), (3.2, 0.5, 3))


def circling(count, height=1.2, offset=0.0):
    """Once round the room's middle, looking ahead and outward."""
    turns = (np.arange(count) + offset) * 2 * np.pi / count
    return [camera(1.2 * np.cos(t), 1.2 * np.sin(t), height, t + 0.5) for t in turns]
