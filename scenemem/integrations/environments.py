"""Any Gymnasium environment with an image and a pose, in the form that agents take."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from scenemem.agents.config import FIRST_TRAINING_SEED
from scenemem.agents.survey import survey
from scenemem.integrations import features
from scenemem.integrations.memory_env.envs import MemoryVectorEnv

type Environment = str | Callable[..., gymnasium.Env[Any, Any]]
"""An ID, `module:ID` to import the module that registers it, FILE.memory, or a function that
makes one."""
type Size = Sequence[int] | None
type Info = dict[str, Any]

SCORING_SEEDS = 2**30
"""Training takes seeds from here up to 2**31, which is as far as many simulators go."""
_PRIME = 1_000_000_007
_MOST_CHOICES = 256


def make_envs(
    env: Environment,
    worlds: int,
    image: str = "image",
    pose: str = "pose",
    resize: Size = None,
    /,
    **options: Any,
) -> VectorEnv:
    """Ready to learn in: a little random play has put its units in its metadata.

    `image` and `pose` are keys, `resize` a height and a width, and `options` the environment's.
    """
    envs = open_envs(env, worlds, image, pose, resize, **options)
    try:
        envs.metadata = survey(envs) | envs.metadata
    except BaseException:
        envs.close()
        raise
    return envs


def open_envs(
    env: Environment,
    worlds: int,
    image: str = "image",
    pose: str = "pose",
    resize: Size = None,
    /,
    **options: Any,
) -> VectorEnv:
    """Ready for a trained agent, which knows its units."""
    try:
        if isinstance(env, str) and env.endswith(".memory"):
            envs: VectorEnv = MemoryVectorEnv(env, worlds, **options)
        elif isinstance(env, str):
            envs = gymnasium.make_vec(env, worlds, **options)
        else:
            envs = SyncVectorEnv([partial(env, **options)] * worlds)
    except (gymnasium.error.Error, TypeError) as error:
        raise ValueError(f"cannot make {name_of(env)}: {error}") from error
    try:
        view = AnyView(envs, image, pose, resize)
    except BaseException:
        envs.close()
        raise
    if view.unused:
        print(f"The agent cannot use, and leaves out: {', '.join(view.unused)}", file=sys.stderr)
    return view


def name_of(env: Environment) -> str:
    if isinstance(env, str):
        return env
    return f"<{getattr(getattr(env, 'func', env), '__qualname__', 'factory')}>"


class AnyView(VectorWrapper):
    """Observations become an `image`, a `pose`, the pose's `place`, and a flat Box for each other
    key that holds numbers. Actions of several buttons become one choice among their combinations.

    The pose may be in the info. Without a key called `image`, the only RGB image is meant.
    A `goal` of two real numbers, beside x, y and yaw, is also given from the agent's point of view.
    """

    def __init__(
        self, env: VectorEnv, image: str = "image", pose: str = "pose", resize: Size = None
    ) -> None:
        super().__init__(env)
        space = env.single_observation_space
        parts = dict(features.leaves(space, space))
        self._image, self._resize = _image_key(parts, image), resize
        self._pose, self._pose_in_info = pose, pose not in parts
        poses = self._poses(*self._reset(FIRST_TRAINING_SEED, None))
        size = resize or parts[self._image].shape[:2]
        usable: dict[str, spaces.Space[Any]] = {
            "image": spaces.Box(0, 255, (*size, 3), np.uint8),
            "pose": spaces.Box(-np.inf, np.inf, poses.shape[1:], np.float64),
            "place": spaces.Box(-np.inf, np.inf, features.place(poses).shape[1:], np.float64),
        }
        parts = {key: part for key, part in parts.items() if key not in (self._image, pose)}
        self._has_point = _is_point(parts.get("goal")) and poses.ndim == 2
        if self._has_point:
            usable["toward goal"] = spaces.Box(-np.inf, np.inf, (3,), np.float64)
        self.unused: list[str] = []
        self._others: dict[str, tuple[str, spaces.Space[Any]]] = {}
        for key, part in parts.items():
            if (flat := features.flat_space(part)) is None:
                self.unused.append(f"{key} ({type(part).__name__})")
                continue
            name = f"other {key}" if key in usable else key
            usable[name], self._others[name] = flat, (key, part)
        self.single_observation_space = spaces.Dict(usable)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._combinations = _combinations(env.single_action_space)
        if self._combinations is not None:
            self.single_action_space = spaces.Discrete(len(self._combinations))
            self.action_space = batch_space(self.single_action_space, self.num_envs)
        # A place has no mirror image.
        self.metadata = {name: each for name, each in env.metadata.items() if name != "mirror"}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        parts, info = self._reset(seed, options)
        return self._seen(parts, info), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        actions = actions if self._combinations is None else self._combinations[actions]
        observation, reward, terminated, truncated, info = self.env.step(actions)
        return self._seen(self._parts(observation), info), reward, terminated, truncated, info

    def _reset(self, seed: int | None, options: Info | None) -> tuple[dict[str, Any], Info]:
        if seed is not None and seed >= SCORING_SEEDS:
            seed = SCORING_SEEDS + seed % _PRIME
        observation, info = self.env.reset(seed=seed, options=options)
        return self._parts(observation), info

    def _parts(self, observation: Any) -> dict[str, Any]:
        return dict(features.leaves(observation, self.env.single_observation_space))

    def _seen(self, parts: dict[str, Any], info: Info) -> dict[str, np.ndarray]:
        images, poses = parts[self._image], self._poses(parts, info)
        if self._resize:
            size, area = self._resize[::-1], cv2.INTER_AREA
            images = np.stack([cv2.resize(each, size, interpolation=area) for each in images])
        seen = {"image": images, "pose": poses, "place": features.place(poses)}
        if self._has_point:
            seen["toward goal"] = features.toward(parts["goal"], poses)
        others = self._others.items()
        return seen | {name: features.flatten(parts[key], space) for name, (key, space) in others}

    def _poses(self, parts: dict[str, Any], info: Info) -> np.ndarray:
        given = (info if self._pose_in_info else parts).get(self._pose)
        if given is None:
            keys = [*parts, *(key for key in info if not str(key).startswith("_"))]
            raise ValueError(
                f"an agent needs a pose, and neither the observation nor the info has "
                f"{self._pose!r} (their keys: {', '.join(map(str, keys))}); name it with --pose KEY"
            )
        try:
            # Gymnasium stacks arrays in the info, but not lists.
            poses = np.array(list(given), np.float64)
        except TypeError, ValueError:
            poses = np.zeros(0)
        if poses.shape[1:] not in ((3,), (4, 4)):
            raise ValueError(
                f"{self._pose!r} must be x, y and yaw, or a 4x4 camera-to-world matrix, at every "
                f"step; it has shape {np.shape(given)[1:]}"
            )
        return poses


def _is_point(space: spaces.Space[Any] | None) -> bool:
    return isinstance(space, spaces.Box) and space.shape == (2,) and space.low.dtype.kind == "f"


def _image_key(parts: dict[str, spaces.Space[Any]], wanted: str) -> str:
    images = [
        key
        for key, space in parts.items()
        if space.dtype == np.uint8 and len(space.shape or ()) == 3 and space.shape[2] == 3  # type: ignore[index]
    ]
    if wanted in images or (wanted == "image" and len(images) == 1):
        return wanted if wanted in images else images[0]
    if images:
        raise ValueError(f"name the agent's image with --image KEY, one of {', '.join(images)}")
    found = ", ".join(f"{key} is {space.dtype} {space.shape}" for key, space in parts.items())
    raise ValueError(f"an agent needs a uint8 RGB image (H, W, 3) in the observation, but {found}")


def _combinations(space: spaces.Space[Any]) -> np.ndarray | None:
    """Every action of a space with several buttons; None for a space that agents take as it is."""
    if isinstance(space, spaces.Discrete):
        return None
    if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
        return None
    if isinstance(space, spaces.MultiBinary | spaces.MultiDiscrete):
        counts, start = getattr(space, "nvec", np.full(space.shape, 2)), getattr(space, "start", 0)
        if counts.prod(dtype=float) <= _MOST_CHOICES:
            every = np.array(list(product(*map(range, counts.ravel()))))
            return (start + every.reshape(-1, *space.shape)).astype(space.dtype)
    raise ValueError(
        f"an agent's actions must be Discrete, a bounded Box of floats, or buttons with at most "
        f"{_MOST_CHOICES} combinations, not {space}"
    )
