"""The watched memory in three dimensions: its cells, its cameras, and one camera to drag."""

from collections.abc import Callable
from typing import Any

import numpy as np
import viser
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.viz.panel import Watcher

type GroundPose = Float[np.ndarray, "3"]

_TRAIL, _MOST_DOTS = 40, 12_000
_BLUE, _GREEN = (0, 114, 178), (0, 158, 115)
_LEVEL = geometry.ground_to_matrix(np.zeros(3), 0)
_CORNERS = np.array([[1, 0.7, 1], [-1, 0.7, 1], [-1, -0.7, 1], [1, -0.7, 1]]) / 2


class Stage:
    """It is drawn about the first camera and in cells, since browsers have only float32.

    `on_drag` gets the x, y and yaw that the green camera is dragged to.
    """

    def __init__(self, server: viser.ViserServer, on_drag: Callable[[GroundPose], None]) -> None:
        self._server, self._scene, self._on_drag = server, server.scene, on_drag
        self._origin, self._unit, self._imagined = np.zeros(3), 1.0, np.zeros(3)
        scene = self._scene
        self._green, self._blue = (
            scene.add_frame(name, show_axes=False) for name in ("/imagined", "/latest")
        )
        lens: Any = {"fov": 1.2, "aspect": 1.0, "scale": 2.5}
        scene.add_camera_frustum("/latest/camera", color=_BLUE, **lens)
        scene.add_label("/latest/label", "camera", position=(0, -5, 0), anchor="bottom-center")
        body = scene.add_icosphere("/imagined/body", 1.3, _GREEN)
        frustum = scene.add_camera_frustum(
            "/imagined/camera", color=_GREEN, variant="filled", wxyz=quaternion(_LEVEL), **lens
        )
        knob = scene.add_icosphere("/imagined/knob", 0.9, (230, 159, 0), position=(6, 0, 0))
        scene.add_label("/imagined/label", "drag me", position=(0, 0, -3), anchor="top-center")
        body.on_drag(self._moved)
        frustum.on_drag(self._moved)
        knob.on_drag(self._turned)

    def begin(self, watcher: Watcher) -> None:
        self._follow(watcher)
        centre, span = np.zeros(3), 2 * watcher.reach / self._unit
        if (layout := watcher.moment.layout) is not None:
            centre = self._placed(np.array([len(layout) / 2] * 2 + [0]))
            span = len(layout) / self._unit
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in [self._server.initial_camera, *cameras]:
            camera.position, camera.look_at = centre + span * np.array([0, -0.5, 1.05]), centre

    def show_camera(self, pose: geometry.Poses) -> None:
        self._blue.position, self._blue.wxyz = self._placed(pose[:3, 3]), quaternion(pose)

    def show_imagined(self, pose: GroundPose) -> None:
        self._imagined = pose
        self._green.position = self._placed(np.array([*pose[:2], self._origin[2]]))
        self._green.wxyz = Rotation.from_euler("z", pose[2]).as_quat(scalar_first=True)

    def show_cells(self, watcher: Watcher, places: np.ndarray, colours: np.ndarray) -> None:
        self._follow(watcher)
        places, size = self._placed(places), 1.0
        # One dot a cell, and larger cells once a browser without a GPU would stall.
        while len(some := _one_each(places / size)) > _MOST_DOTS:
            size *= 1.3
        self._scene.add_point_cloud(
            "/cells", places[some], colours[some], point_size=size, precision="float32"
        )
        trail = watcher.poses[:: 1 + len(watcher) // _TRAIL]
        apex = self._placed(trail[:, None, :3, 3])
        rim = apex + _CORNERS @ trail[:, :3, :3].mT
        starts, ends = np.concatenate([0 * rim + apex, np.roll(rim, 1, 1)]), np.tile(rim, (2, 1, 1))
        lines = np.stack([starts, ends], 2).reshape(-1, 2, 3)
        self._scene.add_line_segments("/cameras", lines, np.array(_BLUE, np.uint8))
        self.show_imagined(self._imagined)

    def _follow(self, watcher: Watcher) -> None:
        """A memory may revise its scale and its up axis as it sees more."""
        self._origin, self._unit = watcher.poses[0, :3, 3], watcher.spacing

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return (points - self._origin) / self._unit

    def _pointed_at(self, event: Any) -> Float[np.ndarray, "2"]:
        """Where the pointer's ray meets the green camera's level."""
        eye, pointer = event.client.camera.position, np.array(event.end_position)
        if eye[2] * (eye[2] - pointer[2]) > 0:
            pointer = eye + (pointer - eye) * eye[2] / (eye[2] - pointer[2])
        return self._origin[:2] + self._unit * pointer[:2]

    async def _moved(self, event: Any) -> None:
        self._on_drag(np.array([*self._pointed_at(event), self._imagined[2]]))

    async def _turned(self, event: Any) -> None:
        dx, dy = self._pointed_at(event) - self._imagined[:2]
        self._on_drag(np.array([*self._imagined[:2], np.arctan2(dy, dx)]))


def _one_each(places: Float[np.ndarray, "dot 3"]) -> np.ndarray:
    """The index of one of the places in each unit cube."""
    return np.unique(np.floor(places + 1e-3).astype(np.int64) @ (2**42, 2**21, 1), True)[1]


def quaternion(pose: geometry.Poses) -> Float[np.ndarray, "4"]:
    return Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
