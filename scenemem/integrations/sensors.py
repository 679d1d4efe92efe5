"""Where the image, the pose and the rest of a frame come from, in any Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import VectorEnv

from scenemem.frames import as_depth, as_intrinsics, as_mask, as_poses

type Getter = str | Callable[[Any, dict[str, Any]], Any]
"""A key of the observation, or a function of the observation and the info."""
type Reading = dict[str, np.ndarray]
"""`image`, `pose` and whichever else was asked for. In a vector environment, a row a world."""

_FORMS = {
    "image": "uint8 RGB images (H, W, 3)",
    "pose": "x, y and yaw, or a 4x4 camera-to-world matrix",
    "depth": "floats (H, W) along the optical axis",
    "intrinsics": "fx, fy, cx and cy in pixels",
    "mask": "booleans (H, W) that are true where the scene is",
}
_OPTIONAL: dict[str, Any] = {"depth": as_depth, "intrinsics": as_intrinsics, "mask": as_mask}


class Sensors:
    """Checks an environment when it is made. For more than its spaces tell, it resets it once.

    `intrinsics` and `mask` may also be constants.
    """

    def __init__(
        self,
        env: Env[Any, Any] | VectorEnv,
        image: Getter = "image",
        pose: Getter = "pose",
        depth: Getter | None = None,
        intrinsics: Any = None,
        mask: Any = None,
    ) -> None:
        self._worlds: tuple[int, ...] = ()
        space: Any = env.observation_space
        if isinstance(env, VectorEnv):
            self._worlds, space = (env.num_envs,), env.single_observation_space
        self.whole_is_image = _is_key(image, "image") and isinstance(space, spaces.Box)
        given = dict(zip(_FORMS, (image, pose, depth, intrinsics, mask), strict=True))
        self._getters = {name: getter for name, getter in given.items() if getter is not None}
        self._check_getters(list(space) if isinstance(space, spaces.Dict) else [])

        sample = None
        if len(self._getters) > 2 or callable(image) or callable(pose):
            sample = env.reset()
            images, poses = (self._get(name, *sample) for name in ("image", "pose"))
            as_poses(poses, eye_height=0)
            dtype, skipped = images.dtype, len(self._worlds)
            image_shape, pose_shape = images.shape[skipped:], poses.shape[skipped:]
        else:
            image_space = space if self.whole_is_image else space[image]
            dtype, image_shape = image_space.dtype, image_space.shape or ()
            pose_shape = space[pose].shape
        if dtype != np.uint8 or len(image_shape) != 3 or image_shape[2] != 3:
            raise ValueError(f"the images are {dtype} {image_shape}; {_advice('image')}")
        if pose_shape not in ((3,), (4, 4)):
            raise ValueError(f"a pose has shape {pose_shape}; {_advice('pose')}")
        self.image_size: tuple[int, int] = image_shape[0], image_shape[1]
        self.sample = sample and self(*sample)
        """A reading, if it had to reset the environment."""

    @property
    def moving_functions(self) -> list[str]:
        """Which of the parts that change as the camera moves come from a function."""
        return [name for name in ("image", "pose", "depth") if callable(self._getters.get(name))]

    def __call__(self, observation: Any, info: dict[str, Any]) -> Reading:
        reading = {name: self._get(name, observation, info) for name in self._getters}
        for name in reading.keys() & _OPTIONAL:
            rows = _OPTIONAL[name](reading[name], self._worlds, self.image_size)
            reading[name] = rows if self._worlds else rows[0]
        return reading

    def _get(self, name: str, observation: Any, info: dict[str, Any]) -> np.ndarray:
        getter = self._getters[name]
        if name == "image" and self.whole_is_image:
            return np.asarray(observation)
        if isinstance(getter, str):
            return np.asarray(observation[getter])
        return np.asarray(getter(observation, info) if callable(getter) else getter)

    def _check_getters(self, keys: list[str]) -> None:
        for name in ("image", "pose", "depth"):
            getter = self._getters.get(name, "" if name == "depth" else None)
            if not (isinstance(getter, str) or callable(getter)):
                raise ValueError(f"{name} must be a key of the observation, or a function")
        for name, getter in list(self._getters.items())[self.whole_is_image :]:
            if isinstance(getter, str) and getter not in keys:
                raise ValueError(
                    f"the observation has no {getter!r} (its keys: {', '.join(keys) or 'none'}); "
                    f"pass {name}=KEY, or {_advice(name)}"
                )


def _is_key(getter: Getter, key: str) -> bool:
    return isinstance(getter, str) and getter == key


def _advice(name: str) -> str:
    return f"pass {name}=lambda observation, info: ... to give {_FORMS[name]}"
