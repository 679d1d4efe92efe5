"""Stable-Baselines3 with our simulator, senses, network and settings, on `collect`."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from scenemem.agents.actor_critic.config import ActorCriticConfig
from scenemem.agents.actor_critic.module import MAX_NORM, VALUE_WEIGHT, rate_share
from scenemem.agents.actor_critic.network import HEAD_WIDTH
from scenemem.agents.config import parse_options
from scenemem.agents.perception import WIDTH, Perception
from scenemem.agents.policy import Actions, TimeStep
from scenemem.agents.senses import GLIMPSE, Percept, Sensed, Senses
from scenemem.extras import needs
from scenemem.integrations.sb3 import AsVecEnv
from scenemem.sim.wrappers import make_envs, make_task

with needs("sb3"):
    from stable_baselines3 import PPO
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecNormalize

_TRAINING_SEED = 2**20  # It takes no seed as large as ours. This is past all that score.


def as_arrays(percept: Percept) -> dict[str, np.ndarray]:
    """The image is flat, which spares the peer from moving its channels there and back."""
    image, _, action, motion, _ = map(np.asarray, percept)
    return {
        "image": image.reshape(len(image), -1),
        "last_action": action[:, None],
        "motion": motion,
    }


class SensedEnvs(gymnasium.vector.VectorWrapper):
    """Our batched simulator, with what our agents sense as its observations."""

    def __init__(self, worlds: int, **options: Any) -> None:
        super().__init__(make_task("collect", worlds, autoreset_mode="SameStep", **options))
        self.senses = Senses.of(make_envs("collect", 1), None)
        self.state = self.senses.initial_state(worlds)
        self.single_observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (GLIMPSE * GLIMPSE * 3,), np.uint8),
            last_action=spaces.Box(0, 5, (1,)),
            motion=spaces.Box(-9, 9, (4,)),
        )

    def reset(self, **options: Any) -> tuple[dict, dict]:
        first = np.ones(self.num_envs, bool)
        self.state = self._after(self.env.reset(**options)[0], 0 * first, first)
        return as_arrays(self.state.percept), {}

    def step(self, actions: np.ndarray) -> tuple:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        if truncated.any():
            info["final_obs"] = self._last_frames(observation, info["final_obs"], actions)
        elif terminated.any():
            info = {}
        self.state = self._after(observation, actions, terminated | truncated)
        return as_arrays(self.state.percept), reward, terminated, truncated, info

    def _last_frames(self, observation: dict, final: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The peer bootstraps from these at a time limit, as ours do."""
        last = {
            key: np.stack([end[key] if end else now for now, end in zip(rows, final, strict=True)])
            for key, rows in observation.items()
        }
        seen = as_arrays(self._after(last, actions, np.zeros(len(final), bool)).percept)
        return np.array([{key: seen[key][world] for key in seen} for world in range(len(final))])

    def _after(self, observation: dict, actions: np.ndarray, first: np.ndarray) -> Sensed:
        now = TimeStep(observation, first, actions, 0 * actions, first, first, {})
        return self.senses.observe(self.state, now)


class SameNetwork(BaseFeaturesExtractor):
    """Our agents' trunk. Stable-Baselines3 adds the heads."""

    def __init__(self, space: spaces.Dict) -> None:
        super().__init__(space, WIDTH)
        self.network = Perception(5, (0, 0, 0), 0)

    def forward(self, seen: dict[str, Tensor]) -> Tensor:
        image, action = seen["image"].view(-1, GLIMPSE, GLIMPSE, 3), seen["last_action"][:, 0]
        return self.network.features(Percept(image, image, action.long(), seen["motion"], action))


def peer_ppo(config: ActorCriticConfig) -> PPO:
    """It has no recurrent policy, so its like is ours with `--core none`."""
    envs = AsVecEnv(SensedEnvs(config.worlds, **parse_options(config.options)))
    agent = PPO(
        "MultiInputPolicy",
        VecNormalize(envs, norm_obs=False, gamma=config.discount),
        learning_rate=lambda left: config.learning_rate * rate_share(1 - left),
        n_steps=config.sequence * config.minibatches,
        batch_size=config.sequence * config.worlds,
        n_epochs=config.epochs,
        gamma=config.discount,
        gae_lambda=config.trace,
        clip_range=config.clip,
        ent_coef=config.entropy,
        vf_coef=VALUE_WEIGHT,
        max_grad_norm=MAX_NORM,
        policy_kwargs={
            "features_extractor_class": SameNetwork,
            "net_arch": [HEAD_WIDTH],
            "activation_fn": nn.ReLU,
            "ortho_init": False,
        },
        seed=_TRAINING_SEED + config.seed * config.worlds,
        device="cpu",
    )
    policy = agent.policy
    gains = {policy.mlp_extractor: 2**0.5, policy.action_net: 0.01, policy.value_net: 0.1}
    for layers, gain in gains.items():
        layers.apply(partial(policy.init_weights, gain=gain))
    return agent


class PeerPolicy:
    """A trained peer, to be scored as our agents are."""

    def __init__(self, agent: PPO) -> None:
        self.senses, self._agent = Senses.of(make_envs("collect", 1), None), agent
        self.initial_state, self.observe = self.senses.initial_state, self.senses.observe

    def act(self, state: Sensed, rng: np.random.Generator) -> Actions:
        torch.manual_seed(rng.integers(2**31))
        return self._agent.predict(as_arrays(state.percept))[0]
