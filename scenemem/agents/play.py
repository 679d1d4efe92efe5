"""The one loop in which policies play: to train, to score, to record and to be watched."""

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from scenemem.agents.policy import Actions, Policy, TimeStep, no_actions, with_random

_USUAL_SCORES = "success", "is_success", "spl"


def play_rng(seed: int) -> np.random.Generator:
    """Apart from the stream that an environment draws from the same seed."""
    return np.random.default_rng([seed, 1])


class Play[State]:
    """Resets `envs`, and then steps them, with `epsilon` of the actions drawn at random."""

    def __init__(
        self,
        envs: VectorEnv,
        policy: Policy[State],
        seed: int = 0,
        epsilon: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> None:
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode != AutoresetMode.NEXT_STEP:
            raise ValueError(f"policies play with autoreset_mode NEXT_STEP, not {mode.name}")
        if not 0 <= epsilon <= 1:
            raise ValueError(f"epsilon must be from 0 to 1, not {epsilon}")
        self.envs, self.policy, self.epsilon = envs, policy, epsilon
        self._rng, worlds = rng or play_rng(seed), envs.num_envs
        self.returns = np.zeros(worlds)
        """Rewards so far in each world's episode; whole where it has ended."""
        observation, info = envs.reset(seed=seed)
        nowhere, actions = np.zeros(worlds, bool), no_actions(envs.single_action_space, worlds)
        self.now = TimeStep(observation, ~nowhere, actions, self.returns, nowhere, nowhere, info)
        self.state = policy.observe(policy.initial_state(worlds), self.now)

    def choose(self) -> Actions:
        actions = self.policy.act(self.state, self._rng)
        if not self.epsilon:
            return actions
        return with_random(actions, self.epsilon, self.envs.single_action_space, self._rng)

    def step(self, actions: Actions | None = None) -> TimeStep:
        """Take `actions`, or else the policy's own."""
        actions, first = self.choose() if actions is None else actions, self.now.ended
        observation, reward, terminated, truncated, info = self.envs.step(actions)
        ended = terminated | truncated
        self.now = TimeStep(observation, first, actions, reward, terminated, ended, info)
        self.returns = np.where(first, 0, self.returns + reward)
        self.state = self.policy.observe(self.state, self.now)
        return self.now

    def scores(self, world: int) -> dict[str, float]:
        """An episode's return so far, and those keys of info that `metadata["scores"]` names."""
        info, names = self.now.info, self.envs.metadata.get("scores", _USUAL_SCORES)
        named = {name: float(info[name][world] or 0) for name in names if name in info}
        return {"return": self.returns[world]} | named
