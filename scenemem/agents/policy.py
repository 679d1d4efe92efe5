"""What every player is: a function of explicit state, over a batch of worlds."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from gymnasium import spaces
from jaxtyping import Bool, Float, Shaped

type Actions = Shaped[np.ndarray, "world ..."]


class TimeStep(NamedTuple):
    """What each world has just shown, and what led to it."""

    observation: Any
    first: Bool[np.ndarray, " world"]
    """An episode starts here, so `last_action` and `reward` mean nothing."""
    last_action: Actions
    reward: Float[np.ndarray, " world"]
    terminated: Bool[np.ndarray, " world"]
    ended: Bool[np.ndarray, " world"]
    """By the task or by a time limit. The world ignores its next action and starts again."""
    info: dict[str, Any]


@runtime_checkable
class Policy[State](Protocol):
    """All that a policy remembers is in its state, so one policy can play many games at once.

    Seeing and choosing are apart: a policy keeps track while chance or a person acts for it.
    """

    def initial_state(self, worlds: int) -> State: ...

    def observe(self, state: State, now: TimeStep) -> State:
        """The state after `now`, which forgets where `now.first`. It may change `state` too."""

    def act(self, state: State, rng: np.random.Generator) -> Actions: ...


class RandomPolicy:
    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space

    def initial_state(self, worlds: int) -> Actions:
        return no_actions(self._space, worlds)

    def observe(self, state: Actions, now: TimeStep) -> Actions:
        return state

    def act(self, state: Actions, rng: np.random.Generator) -> Actions:
        return with_random(state, 1.0, self._space, rng)


def no_actions(space: spaces.Space[Any], worlds: int) -> Actions:
    return np.zeros((worlds, *(space.shape or ())), space.dtype)


def with_random(
    actions: Actions, share: float, space: spaces.Space[Any], rng: np.random.Generator
) -> Actions:
    """Each world's action, or with probability `share` one drawn evenly from its space."""
    chosen = rng.random(len(actions)) < share
    if isinstance(space, spaces.Discrete):
        drawn = space.start + rng.integers(space.n, size=len(actions))
    elif isinstance(space, spaces.Box) and space.is_bounded():
        drawn = rng.uniform(space.low, space.high, actions.shape).astype(space.dtype)
    else:
        raise ValueError(f"random actions need a Discrete space or a bounded Box, not {space}")
    return np.where(chosen, drawn.T, actions.T).T
