"""Where the image and the pose come from, in any Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import VectorEnv

from scenemem.frames import as_poses

Getter = str | Callable[[Any, dict[str, Any]], Any]
"""A key of the observation, or a function of the observation and the info."""

_FORMS = {
    "image": "uint8 RGB images (H, W, 3)",
    "pose": "x, y and yaw, or a 4x4 camera-to-world matrix",
}


class Sensors:
    """Checks an environment when it is made. To try out a function, it resets it once."""

    def __init__(self, env: Env[Any, Any] | VectorEnv, image: Getter, pose: Getter) -> None:
        vector = isinstance(env, VectorEnv)
        space = (
            env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space
        )
        self.whole_is_image = image == "image" and isinstance(space, spaces.Box)
        self._image, self._pose = image, pose
        keys = list(space) if isinstance(space, spaces.Dict) else []
        for name, getter in (("image", image), ("pose", pose))[self.whole_is_image :]:
            if isinstance(getter, str) and getter not in keys:
                raise ValueError(
                    f"the observation has no {getter!r} (its keys: {', '.join(keys) or 'none'}); "
                    f"pass {name}=KEY, or {name}=lambda observation, info: ..., "
                    f"to give {_FORMS[name]}"
                )
        dtype: Any
        if callable(image) or callable(pose):
            images, poses = self(*env.reset())
            shapes, dtype = (images.shape[vector:], poses.shape[vector:]), images.dtype
            as_poses(poses, eye_height=0)
        else:
            parts: Any = space
            image_space = space if self.whole_is_image else parts[image]
            shapes, dtype = (image_space.shape or (), parts[pose].shape), image_space.dtype
        if dtype != np.uint8 or len(shapes[0]) != 3 or shapes[0][2] != 3:
            raise ValueError(
                f"the images are {dtype} {shapes[0]}; pass image=lambda observation, info: ... "
                f"to give {_FORMS['image']}"
            )
        if shapes[1] not in ((3,), (4, 4)):
            raise ValueError(
                f"a pose has shape {shapes[1]}; pass pose=lambda observation, info: ... "
                f"to give {_FORMS['pose']}"
            )
        self.image_size: tuple[int, ...] = shapes[0][:2]

    def __call__(self, observation: Any, info: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        image = observation if self.whole_is_image else _get(self._image, observation, info)
        return np.asarray(image), np.asarray(_get(self._pose, observation, info))


def _get(getter: Getter, observation: Any, info: dict[str, Any]) -> Any:
    return getter(observation, info) if callable(getter) else observation[getter]
