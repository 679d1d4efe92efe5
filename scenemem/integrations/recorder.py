"""Turn play in any Gymnasium environment into a dataset: each episode is a scene."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from scenemem import files
from scenemem.agents.navigator.policy import SENSORS, Navigator
from scenemem.agents.play import Play
from scenemem.agents.policy import Policy, RandomPolicy
from scenemem.bars import progress_bar
from scenemem.data.store import write_dataset
from scenemem.frames import MAX_VIEWS, Frames, as_poses
from scenemem.integrations.sensors import Getter, Reading, Sensors

_PART_VIEWS = 256  # Held at a time, so that a long episode of large images fits in memory.


def record(
    env: gymnasium.Env[Any, Any],
    path: files.PathLike,
    frames: int,
    *,
    policy: Policy[Any] | Callable[[Any], Any] | None = None,
    image: Getter = "image",
    pose: Getter = "pose",
    depth: Getter | None = None,
    intrinsics: Any = None,
    mask: Any = None,
    eye_height: float = 0.5,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write `frames` posed images to an HDF5 dataset. Returns the number of scenes.

    Args:
        policy: A `Policy`, or a function from an observation to an action. By default a
            `Navigator` explores, with `smn-any`.
        image: As in `SceneMemoryWrapper`; so are `pose`, `depth`, `intrinsics` and `mask`.
        eye_height: The cameras' z, where a pose is only x, y and yaw.
    """
    if not isinstance(env, gymnasium.Env):
        raise ValueError("record takes a single environment, not a vectorised one")
    if frames < 2:
        raise ValueError(f"a dataset needs at least 2 frames, not {frames}")
    # Our navigator must not take a key of the observation for a sensor that was not asked for.
    hidden = SENSORS if policy is None else ()
    world = _OneWorld(env, Sensors(env, image, pose, depth, intrinsics, mask), hidden)
    player: Policy[Any]
    if policy is None:
        player = explorer(env.action_space)
    else:
        player = policy if isinstance(policy, Policy) else _Asked(policy, world)

    def readings() -> Iterator[Reading | None]:
        """With None between scenes."""
        play, views = Play[Any](world, player, seed), 0
        for frame in progress_bar(range(frames), desc="recording", unit=" frames"):
            if frame and (play.step().first[0] or views == MAX_VIEWS):
                views = 0
                yield None
            views += 1
            yield world.reading

    def parts(first: Reading, rest: Iterator[Reading | None]) -> Iterator[Frames]:
        held = [first]
        while reading := next(rest, None):
            if len(held) == _PART_VIEWS:
                yield _stacked(held, eye_height)
                held = []
            held.append(reading)
        yield _stacked(held, eye_height)

    stream = readings()
    return write_dataset(path, (parts(first, stream) for first in stream if first), overwrite)


def explorer(action_space: gymnasium.Space[Any]) -> Navigator:
    """It suits any camera and unit of length, and remembers few frames, to be quick and small."""
    return Navigator("smn-any", action_space, every=3, views=256)


def _stacked(readings: list[Reading], eye_height: float) -> Frames:
    parts = {name: np.stack([each[name] for each in readings]) for name in readings[0]}
    return Frames(parts.pop("image"), as_poses(parts.pop("pose"), eye_height), **parts)


class _OneWorld(VectorEnv[Any, Any, Any]):
    """A single environment as a batch of one, whose observations hold what the sensors read.

    Gymnasium's own would insist on observations that fit their space, and close the environment.
    """

    num_envs = 1

    def __init__(
        self, env: gymnasium.Env[Any, Any], sensors: Sensors, hidden: Sequence[str]
    ) -> None:
        self._hidden = hidden
        self._env, self._sensors, self.single_action_space = env, sensors, env.action_space

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.ended = False
        return self._seen(*self._env.reset(seed=seed)), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.ended:
            return self.reset()[0], np.zeros(1), np.zeros(1, bool), np.zeros(1, bool), {}
        observation, reward, terminated, truncated, info = self._env.step(actions[0])
        self.ended = terminated or truncated
        outcome = np.array([reward], float), np.array([terminated]), np.array([truncated])
        return self._seen(observation, info), *outcome, {}

    def _seen(self, observation: Any, info: dict[str, Any]) -> dict[str, np.ndarray]:
        # Some environments draw every frame into the same array.
        self.reading = {key: part.copy() for key, part in self._sensors(observation, info).items()}
        self.observation = observation
        own = observation if isinstance(observation, dict) else {}
        parts = {key: part for key, part in own.items() if key not in self._hidden} | self.reading
        return {key: np.asarray(part)[None] for key, part in parts.items()}


class _Asked(RandomPolicy):
    """A user's function, which gets the environment's own observation."""

    def __init__(self, function: Callable[[Any], Any], world: _OneWorld) -> None:
        super().__init__(gymnasium.spaces.Discrete(1))
        self._function, self._world = function, world

    def act(self, state: Any, rng: np.random.Generator) -> Any:
        return state if self._world.ended else [self._function(self._world.observation)]
