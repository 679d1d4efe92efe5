"""Stable-Baselines3 on our mazes, with and without the scene memory. Needs the extra [sb3].

python examples/sb3_agents.py ppo --steps 150000
python examples/sb3_agents.py ppo --steps 150000 --no-memory
"""

from typing import Literal

import gymnasium
import tyro
from gymnasium.vector import AutoresetMode

import scenemem
from scenemem.extras import needs
from scenemem.integrations.sb3 import AsVecEnv, SceneFeatures

with needs("sb3"):
    from stable_baselines3 import A2C, PPO, SAC
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor

LEARNERS = {
    "ppo": (PPO, {"n_steps": 32, "batch_size": 256, "n_epochs": 3, "ent_coef": 0.01}),
    "a2c": (A2C, {"n_steps": 8, "ent_coef": 0.01}),
    "sac": (SAC, {"buffer_size": 20_000, "batch_size": 128}),
}
# Where a maze lies says nothing about where its balls are.
FEATURES = {
    "features_extractor_class": SceneFeatures,
    "features_extractor_kwargs": {"ignore": ("pose",)},
}
SCORING_SEED, TRAINING_SEED = 0, 10**6


def make_envs(worlds: int, memory: bool, continuous: bool, curiosity: float = 0) -> VecMonitor:
    envs = gymnasium.make_vec(
        "scenemem/Collect-v0", worlds, continuous=continuous, autoreset_mode=AutoresetMode.SAME_STEP
    )
    if memory:
        envs = scenemem.SceneMemoryWrapper(envs, scenemem.load("smn-maze"), curiosity=curiosity)
    return VecMonitor(AsVecEnv(envs))


def main(
    learner: Literal["ppo", "a2c", "sac"],
    /,
    steps: int = 150_000,
    memory: bool = True,
    seed: int = 0,
    worlds: int = 32,
    episodes: int = 50,
) -> float:
    """Train, and print the mean number of balls taken in unseen mazes."""
    algorithm, settings = LEARNERS[learner]
    agent = algorithm(
        "MultiInputPolicy",
        make_envs(worlds, memory, algorithm is SAC, curiosity=0.003),
        policy_kwargs=FEATURES,
        learning_rate=7e-4,
        gamma=0.97,
        seed=TRAINING_SEED * (1 + seed),
        **settings,
    ).learn(steps)

    unseen = make_envs(episodes, memory, algorithm is SAC)
    unseen.seed(SCORING_SEED)
    balls, spread = evaluate_policy(agent, unseen, episodes, deterministic=False)
    print(f"{balls:.2f} ± {spread / episodes**0.5:.2f} balls")
    return balls


if __name__ == "__main__":
    tyro.cli(main)
