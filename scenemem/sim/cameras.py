"""Where pretraining views are taken from: scattered over an area, or along a walk."""

import numpy as np

from scenemem.geometry import GroundPoses
from scenemem.sim import body, layouts
from scenemem.sim.body import Action
from scenemem.sim.scenes import Scenes


def scattered(
    rng: np.random.Generator, scene: Scenes, views: int, area: int | None = None
) -> GroundPoses:
    """Cameras anywhere that a body fits, in a random square of side `area` or the whole scene."""
    layout, inner = scene.layouts[0], scene.layouts.shape[1] - 2
    side = area or inner
    low = 1 + rng.integers(inner - side + 1, size=2)
    poses = np.empty((0, 3))
    while len(poses) < views:
        # Rounds have a fixed size, so that asking for more views keeps the first ones.
        drawn = rng.uniform((*low, -np.pi), (*(low + side), np.pi), (64, 3))
        clear = layouts.is_clear(layout, drawn[:, :2], body.RADIUS) & _beside_objects(scene, drawn)
        poses = np.concatenate([poses, drawn[clear]])
    return poses[:views]


def walk(rng: np.random.Generator, scene: Scenes, views: int, stride: int) -> GroundPoses:
    """Every `stride`th pose of a wander that turns away from walls."""
    pose = scattered(rng, scene, 1)
    kept: list[GroundPoses] = []
    avoid, steps = Action.LEFT, 0
    while len(kept) < views:
        heading = np.array([np.cos(pose[0, 2]), np.sin(pose[0, 2])])
        if layouts.is_clear(scene.layouts[0], pose[:, :2] + 0.5 * heading, 0.05)[0]:
            onward = [Action.FORWARD] * 3 + [Action.FORWARD_LEFT, Action.FORWARD_RIGHT]
            action = Action(int(rng.choice(onward)))
            avoid = Action.LEFT if rng.random() < 0.5 else Action.RIGHT
        else:
            action = avoid
        body.move(scene.layouts, pose, body.CONTROLS[[action]])
        steps += 1
        if steps >= stride and _beside_objects(scene, pose)[0]:
            kept.append(pose[0].copy())
            steps = 0
    return np.array(kept)


def _beside_objects(scene: Scenes, poses: GroundPoses) -> np.ndarray:
    objects = scene.objects[0]
    distances = np.linalg.norm(poses[:, None, :2] - objects["position"], axis=-1)
    return np.all(distances > objects["radius"] + body.RADIUS, axis=1)
