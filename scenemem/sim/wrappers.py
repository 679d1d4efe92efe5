"""What is particular to our mazes, put in terms that any agent can use."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorObservationWrapper
from gymnasium.vector.utils import batch_space

from scenemem.sim import body, map_goal, momentum
from scenemem.sim.body import Action
from scenemem.sim.goals import COLOURS
from scenemem.sim.shapes import Shape
from scenemem.sim.tasks import IDS
from scenemem.sim.worlds import Observation

_PRIMARIES = (np.array(list(COLOURS.values())) > 128).astype(np.int8)
_MIRRORED = Action.FORWARD, Action.RIGHT, Action.LEFT, Action.FORWARD_RIGHT, Action.FORWARD_LEFT
_MAP_GOAL = {
    "stride": momentum.STEP,
    "turn": momentum.TURN,
    "reach": map_goal.REACH,
    "mirror": {"actions": momentum.MIRRORED},
}


def make_envs(task: str, worlds: int, **options: Any) -> VectorEnv:
    """A task as agents learn it. `options` go to the environment."""
    return AgentView(make_task(task, worlds, **options))


def make_task(task: str, worlds: int, **options: Any) -> VectorEnv:
    if task not in IDS:
        raise ValueError(f"no task is called {task!r}; choose from {', '.join(IDS)}")
    try:
        return gymnasium.make_vec(IDS[task], worlds, **options)  # type: ignore[index]
    except TypeError as error:
        raise ValueError(f"{task} does not take the options {options}: {error}") from error


class AgentView(VectorObservationWrapper):
    """`goal` becomes features in the agent's own frame, and a named object adds its `colour`.

    The metadata gains the body's `stride` and `turn`, and the task's `mirror`.
    A goal that is marked on a map stays in the map's frame, and adds its `reach`.
    """

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        parts: dict[str, Any] = dict(env.single_observation_space)  # type: ignore[call-overload]
        self._names_object = isinstance(parts.get("goal"), spaces.MultiDiscrete)
        self._on_map, signs = "start" in parts, []
        if "goal" in parts and not self._on_map:
            # Only the last feature tells left from right.
            signs = [1] * (len(Shape) + len(COLOURS) if self._names_object else 3) + [-1]
            parts["goal"] = spaces.Box(-np.inf, np.inf, (len(signs),))
        if self._names_object:
            parts["colour"] = spaces.MultiBinary(3)
        self.single_observation_space = spaces.Dict(parts)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.metadata = env.metadata | {"stride": body.STEP, "turn": body.TURN}
        if not parts.keys() & {"map", "picture", "example"}:
            self.metadata["mirror"] = {"actions": _MIRRORED, "goal": signs}
        if self._on_map:
            self.metadata |= _MAP_GOAL

    def observations(self, observations: Observation) -> Observation:
        goal, pose = observations.get("goal"), observations["pose"]
        if goal is None or self._on_map:
            return observations
        if self._names_object:
            shape, colour = np.eye(len(Shape))[goal[:, 0]], np.eye(len(COLOURS))[goal[:, 1]]
            features = [shape, 2 * colour, np.zeros(len(pose))]
            observations = observations | {"colour": _PRIMARIES[goal[:, 1]]}
        else:
            dx, dy = (goal - pose[:, :2]).T
            distance, bearing = np.hypot(dx, dy), np.arctan2(dy, dx) - pose[:, 2]
            features = [distance / 3 - 1, 3 / (1 + distance), np.cos(bearing), np.sin(bearing)]
        return observations | {"goal": np.column_stack(features).astype(np.float32)}


class PoseNoise(VectorObservationWrapper):
    """Independent errors in each step's x, y and yaw."""

    def __init__(self, env: VectorEnv, deviation: float, rng: np.random.Generator) -> None:
        if not 0 <= deviation < np.inf:
            raise ValueError(f"pose noise must be 0 or more, not {deviation}")
        super().__init__(env)
        self._deviation, self._rng = deviation, rng

    def observations(self, observations: Observation) -> Observation:
        errors = self._deviation * self._rng.standard_normal(observations["pose"].shape, np.float32)
        return observations | {"pose": observations["pose"] + errors}
