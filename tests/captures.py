"""A short walk with known cameras, and the means to save it as other programs do."""

from functools import cache

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from scenemem.sim.rooms import walk

# Each camera's own x, y and z, as columns in OpenCV's axes.
FORWARD_LEFT_UP = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
FORWARD_RIGHT_DOWN = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
RIGHT_UP_BACK = np.diag([1.0, -1, -1, 1])
EPOCH = 1_700_000_000


@cache
def true_walk(style="handheld"):
    seed, stride = {"handheld": (26, 4), "game": (21, 1)}[style]
    return walk(np.random.default_rng(seed), 8 * stride, (72, 96), style, faults=False)[::stride]


def save(folder, names, pictures=None):
    for name, picture in zip(
        names, true_walk().images if pictures is None else pictures, strict=True
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / name)


def save_depth(folder, names, per_metre=1000):
    save(folder, names, (true_walk().depth * per_metre).round().astype(np.uint16))


def save_video(path, images):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, images.shape[2:0:-1])
    for image in images:
        writer.write(image[..., ::-1].copy())
    writer.release()


def write(path, rows, header=None, separator=" "):
    lines = [separator.join(map(str, row)) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header] * bool(header) + lines) + "\n")


def numbered(pattern, start=0, step=1):
    return [pattern.format(start + step * index) for index in range(len(true_walk()))]


def place_and_turn(pose, w_first=False):
    return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=w_first)]


def camera_matrix():
    """Counted from the first pixel's centre."""
    fx, fy, cx, cy = true_walk().intrinsics[0].tolist()
    return np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])


def assert_same(scene, true, *parts):
    np.testing.assert_array_equal(scene.images, true.images)
    np.testing.assert_allclose(scene.poses, true.poses, atol=1e-4)
    for name in ("intrinsics", "depth"):
        if name in parts:
            np.testing.assert_allclose(getattr(scene, name), getattr(true, name), atol=1e-3)
        else:
            assert getattr(scene, name) is None
