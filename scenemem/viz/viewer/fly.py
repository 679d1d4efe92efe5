"""Fly through a saved memory. The browser's own camera is the one that is rendered."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import viser
from jaxtyping import Float, UInt8
from matplotlib import colormaps
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.frames import spaced
from scenemem.memory.protocols import Sight
from scenemem.remember import Memory
from scenemem.viz.viewer.atlas import Atlas, Points
from scenemem.viz.viewer.page import Message, Page, enlarged, letterboxed, paragraph

_PIVOT = 0.01  # The browser's camera orbits a point this near, so dragging only turns it.
_KEY_SPEED = 2.0  # Its units a second while a key is held.
_CROSSING_SECONDS, _CELLS_A_SECOND = 8, (3, 30)
_STOREY_CELLS, _STARTS = 4, 12
_MAP_SHARE, _TALLEST = 0.42, 720
_GOES, _ROUTES = "A click on the map: goes there", "A click on the map: plans a route"
_STEPS: dict[Any, tuple[str, float, float]] = {
    "I": ("Forward", 0.3, 0),
    "K": ("Back", -0.3, 0),
    "J": ("Turn left", 0, 15),
    "L": ("Turn right", 0, -15),
}
_HELP = (
    "Drag to look, and click to fly ahead. W, A, S and D move, Q and E sink and rise, and J and L "
    "turn. On the map, obstacles are dark and unseen ground is blue; Shift-click plans a route."
)


class Place:
    """A memory with z up, as every visitor sees it."""

    def __init__(self, memory: Memory) -> None:
        if not memory.entropy():
            raise ValueError("this memory is empty")
        self.memory, self.upright = memory, memory.upright
        kept = memory.views
        self._stood = None if kept is None or not len(kept) else self.upright @ kept.poses
        self._atlas = lru_cache(8)(lambda height: Atlas(memory.floor_plan(height)))
        self.start = self._open_ground() if self._stood is None else self._widest(self._stood)
        slowest, fastest = memory.spacing * np.array(_CELLS_A_SECOND)
        speed = np.clip(self.atlas(self.start).side / _CROSSING_SECONDS, slowest, fastest)
        self.unit = float(speed / _KEY_SPEED)
        """The length of one of the browser's units."""

    def look(self, pose: geometry.Poses) -> Sight:
        return self.memory.look(self.upright.T @ pose)

    def atlas(self, pose: geometry.Poses) -> Atlas:
        return self._atlas(self._standing_height(pose))

    def route(self, pose: geometry.Poses, goal: Float[np.ndarray, "2"]) -> Points:
        start, height = pose.copy(), self._standing_height(pose)
        start[2, 3] = pose[2, 3] if height is None else height
        return self.memory.route(self.upright.T @ start, goal)

    def _standing_height(self, pose: geometry.Poses) -> float | None:
        """That of a kept view on the nearest one's storey; the same view for all of them."""
        if self._stood is None:
            return None
        places = self._stood[:, :3, 3]
        nearest = places[np.linalg.norm(places - pose[:3, 3], axis=1).argmin(), 2]
        alike = np.abs(places[:, 2] - nearest) <= _STOREY_CELLS * self.memory.spacing
        return float(places[alike.argmax(), 2])

    def _widest(self, poses: geometry.Poses) -> geometry.Poses:
        """Of a few of these, the one that is surest of the most distant things."""
        some = poses[spaced(len(poses), _STARTS)]
        _, depth, confidence = self.look(some)
        return some[np.median(confidence * np.nan_to_num(depth, posinf=0), (1, 2)).argmax()]

    def _open_ground(self) -> geometry.Poses:
        """With no kept view to start from: the free place nearest the middle of them all."""
        free = self._atlas(None).free
        x, y = self._atlas(None).nearest_free(free.mean(0))
        return geometry.ground_to_matrix(np.array([x, y, 0]), self.memory.model.eye_height.item())


class FlyViewer(Page):
    """Each browser that opens it flies on its own."""

    def __init__(self, memory: Memory, host: str = "127.0.0.1", port: int = 8080) -> None:
        self.place = Place(memory)
        self.place.look(self.place.start)  # So that no browser waits for kernels to compile.
        super().__init__(host, port)
        start = self.server.initial_camera
        start.position, start.look_at = np.zeros(3), _PIVOT * self.place.start[:3, 2]
        self.server.on_client_connect(lambda client: self.ask(partial(Flight, self, client)))


class Flight:
    """The render fills the browser's canvas, with the map in its lower left corner."""

    def __init__(self, page: FlyViewer, client: viser.ClientHandle) -> None:
        self._place, self._client, self._camera = page.place, client, client.camera
        self._route: Points | None = None
        gui, blank = client.gui, np.zeros((1, 2, 3), np.uint8)
        self._status = gui.add_html("")
        self._message = message = Message(page, gui)
        # A button, since any box would keep the keys to itself once it is clicked.
        self._mode = gui.add_button(_GOES)
        self._mode.on_click(message.asker(self._switch_mode))
        for key, (name, ahead, turn) in _STEPS.items():
            step = message.asker(partial(self._step, ahead, turn))
            gui.add_command(name, hotkey=key).on_trigger(step)
        gui.add_button("Back to the start").on_click(
            message.asker(lambda: self._go(self._place.start))
        )
        self._depth = gui.add_image(blank, label="Depth", format="jpeg")
        self._confidence = gui.add_image(
            blank, label="Confidence: black is a guess, white is sure", format="jpeg"
        )
        gui.add_html(paragraph(_HELP))

        self._camera.min_orbit_distance = self._camera.max_orbit_distance = _PIVOT
        self._redraw = message.asker(self._draw, self)
        self._camera.on_update(self._redraw)
        for modifier in (None, "shift"):
            client.scene.on_click(modifier=modifier)(  # type: ignore[arg-type]
                lambda event: message.asker(partial(self._clicked, event))()
            )
        self._redraw()

    @property
    def _pose(self) -> geometry.Poses:
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_quat(self._camera.wxyz, scalar_first=True).as_matrix()
        pose[:3, 3] = self._place.start[:3, 3] + self._place.unit * self._camera.position
        return pose

    @property
    def _canvas(self) -> tuple[int, int]:
        return round(_TALLEST * np.clip(self._camera.aspect, 0.25, 4)), _TALLEST

    @property
    def _map_size(self) -> int:
        return round(_MAP_SHARE * min(self._canvas))

    def _go(self, pose: geometry.Poses) -> None:
        position = (pose[:3, 3] - self._place.start[:3, 3]) / self._place.unit
        with self._client.atomic():
            self._camera.position = position
            self._camera.look_at = position + _PIVOT * pose[:3, 2]
        self._redraw()

    def _step(self, ahead: float, degrees: float) -> None:
        pose = self._pose
        pose[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix() @ pose[:3, :3]
        pose[:3, 3] += ahead * self._place.unit * pose[:3, 2]
        self._go(pose)

    def _switch_mode(self) -> None:
        self._mode.label = _ROUTES if self._mode.label == _GOES else _GOES

    def _clicked(self, event: Any) -> None:
        pose, size, (width, height) = self._pose, self._map_size, self._canvas
        x, y = event.screen_pos[0] * width, event.screen_pos[1] * height
        if x > size or y < height - size:
            return self._approach(pose)
        goal = self._place.atlas(pose).point((x / size, 1 - (height - y) / size))
        if event.modifier or self._mode.label == _ROUTES:
            self._route = None
            self._route = self._place.route(pose, goal)
            return self._draw()
        pose[:2, 3] = self._place.atlas(pose).nearest_free(goal)
        return self._go(pose)

    def _approach(self, pose: geometry.Poses) -> None:
        """Fly halfway to the surface in the middle of the view, or for a second into the sky."""
        depth = self._place.look(pose).depth
        ahead = depth[depth.shape[0] // 2, depth.shape[1] // 2] / 2
        pose[:3, 3] += pose[:3, 2] * (ahead if ahead < np.inf else _KEY_SPEED * self._place.unit)
        self._go(pose)

    def _draw(self) -> None:
        pose = self._pose
        x, y, yaw = geometry.matrix_to_ground(pose)
        status = f"x {x:.2f}, y {y:.2f}, height {pose[2, 3]:.2f}, yaw {np.degrees(yaw):.0f}°"
        if self._route is not None:
            status += f". Route: {np.hypot(*np.diff(self._route, axis=0).T).sum():.2f} long"
        self._status.content = paragraph(status, "font-weight: 600", "status")

        sight, size = self._place.look(pose), self._map_size
        view = Image.fromarray(sight.image)
        canvas = ImageOps.pad(view, self._canvas, Image.Resampling.BICUBIC, "#222")
        inset = self._place.atlas(pose).draw(size, pose, self._route)
        canvas.paste(inset, (0, canvas.height - size))
        self._client.scene.set_background_image(np.asarray(canvas), "jpeg", jpeg_quality=88)

        finite = sight.depth[np.isfinite(sight.depth)]
        farthest = float(np.quantile(finite, 0.98)) if finite.size else 1.0
        self._depth.label = f"Depth: yellow is 0, purple is {farthest:.3g} or more"
        self._depth.image = _shaded(np.fmin(sight.depth / (farthest or 1), 1), "viridis_r")
        self._confidence.image = _shaded(sight.confidence, "gray")


def _shaded(values: Float[np.ndarray, "height width"], shades: str) -> UInt8[np.ndarray, "_ _ 3"]:
    return enlarged(letterboxed(colormaps[shades](values, bytes=True)[..., :3], 1.8), 280)
