"""Play from a map. These policies remember nothing: their state is the latest observation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from scenemem.agents.maps.encoder import Body, Judge, MapEncoder
from scenemem.agents.policy import Actions, TimeStep

_KEYS = "map", "goal", "pose", "velocity"


class Situation(NamedTuple):
    walls: UInt8[np.ndarray, "world y x"]
    goals: Float[np.ndarray, "world 2"]
    states: Float[np.ndarray, "world 6"]


class MapNetwork(nn.Module):
    def __init__(self, body: Mapping[str, Any], width: int, propagate: bool) -> None:
        super().__init__()
        self.body = Body(**body)
        self.encoder = MapEncoder(self.body, propagate)
        self.judge = Judge(len(self.body.mirrored), width)

    def tensor(self, array: np.ndarray) -> Tensor:
        return self.encoder.units.new_tensor(array)


class MapPolicy[Network: MapNetwork](ABC):
    senses = None
    network: Network
    sizes: dict[str, Any]

    def initial_state(self, worlds: int) -> Situation:
        return Situation(*np.zeros((3, worlds, 0)))

    def observe(self, state: Situation, now: TimeStep) -> Situation:
        walls, goals, *motion = (now.observation[key] for key in _KEYS)
        return Situation(walls.astype(np.uint8), goals, np.hstack(motion, dtype=np.float32))

    @abstractmethod
    def act(self, state: Situation, rng: np.random.Generator) -> Actions: ...


def body_of(envs: VectorEnv) -> Body:
    space, units = envs.single_observation_space, envs.metadata
    if not isinstance(space, spaces.Dict) or not set(_KEYS) <= space.keys():
        raise ValueError(f"this agent needs observations with {', '.join(_KEYS)}, as in map-goal")
    if missing := {"stride", "turn", "reach", "mirror"} - units.keys():
        raise ValueError(f"this agent needs {', '.join(sorted(missing))} in the worlds' metadata")
    mirrored = [int(action) for action in units["mirror"]["actions"]]
    return Body(units["stride"], units["turn"], units["reach"], mirrored)
