"""Turn play in any Gymnasium environment into a dataset: each episode is a scene."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from tqdm import trange

from scenemem import files
from scenemem.agents.explorer import Explorer
from scenemem.data.store import write_dataset
from scenemem.frames import MAX_VIEWS, Frames, as_poses
from scenemem.integrations.sensors import Getter, Sensors


def record(
    env: gymnasium.Env[Any, Any],
    path: files.PathLike,
    frames: int,
    *,
    policy: Callable[[Any], Any] | None = None,
    image: Getter = "image",
    pose: Getter = "pose",
    eye_height: float = 0.5,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write `frames` posed images to an HDF5 dataset. Returns the number of scenes.

    Args:
        policy: From an observation to an action. By default an `Explorer` plays.
        image: As in `SceneMemoryWrapper`; so is `pose`.
        eye_height: The cameras' z, where a pose is only x, y and yaw.
    """
    if not isinstance(env, gymnasium.Env):
        raise ValueError("record takes a single environment, not a vectorised one")
    if frames < 2:
        raise ValueError(f"a dataset needs at least 2 frames, not {frames}")
    look = Sensors(env, image, pose)
    explorer = None if policy else Explorer(env.action_space, seed)

    def scenes() -> Iterator[Frames]:
        (observation, info), ended = env.reset(seed=seed), False
        images, poses = [], []
        for frame in trange(frames, desc="recording", unit=" frames", leave=False, disable=None):
            seen = look(observation, info)
            # Some environments draw every frame into the same array.
            images.append(seen[0].copy())
            poses.append(seen[1].copy())
            if ended or len(images) == MAX_VIEWS or frame == frames - 1:
                yield Frames(np.stack(images), as_poses(poses, eye_height))
                images, poses = [], []
            if ended:
                (observation, info), ended = env.reset(), False
                if explorer:
                    explorer.reset()
            else:
                action = explorer(*seen) if explorer else policy(observation)  # type: ignore[misc]
                observation, _, terminated, truncated, info = env.step(action)
                ended = terminated or truncated

    return write_dataset(path, scenes(), overwrite)
