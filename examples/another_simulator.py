"""Memory Maze, a simulator that is not ours, the whole way: record, pretrain, wrap, train.

Needs the extras [memory-maze,sb3], and without a GPU Debian's libosmesa6.

MUJOCO_GL=osmesa python examples/another_simulator.py --out runs/memory-maze
"""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import tyro
from gymnasium import spaces

import scenemem
from scenemem.data.importers.npz import memory_maze_poses
from scenemem.extras import needs
from scenemem.integrations.sb3 import SceneFeatures
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.train import train

with needs("sb3"):
    from stable_baselines3 import PPO


class MemoryMaze(gymnasium.Env):
    """The 9x9 maze, from dm_env to Gymnasium. The observation is the image; info has the pose."""

    observation_space = spaces.Box(0, 255, (64, 64, 3), np.uint8)
    action_space = spaces.Discrete(6)

    def __init__(self, seed: int) -> None:
        # After torch: Triton crashes if Mesa's copy of LLVM is loaded before its own.
        with needs("memory-maze"):
            from memory_maze import tasks

        self.maze = tasks.memory_maze_9x9(global_observables=True, seed=seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        seen = self.maze.reset().observation
        return seen["image"].copy(), seen

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        step = self.maze.step(action)
        return step.observation["image"].copy(), step.reward, False, step.last(), step.observation


def pose(observation: np.ndarray, info: dict) -> np.ndarray:
    return memory_maze_poses(info["agent_pos"], info["agent_dir"])


def main(out: Path, frames: int = 8000, model_steps: int = 2500, agent_steps: int = 4096) -> None:
    """Finished stages are skipped when it is run again."""
    if not (out / "walks.h5").exists():
        # Short episodes, since a model learns more from a new maze than from more of the last.
        walks = gymnasium.wrappers.TimeLimit(MemoryMaze(seed=1000), 200)
        scenemem.record(walks, out / "walks.h5", frames, pose=pose)
    config = TrainConfig(data=str(out / "walks.h5"), init="smn-maze", steps=model_steps, scenes=1)
    train(config, out / "model")

    model = scenemem.load(out / "model")
    env = scenemem.SceneMemoryWrapper(MemoryMaze(seed=2000), model, pose=pose, curiosity=0.003)
    features = {"features_extractor_class": SceneFeatures}
    agent = PPO("MultiInputPolicy", env, n_steps=min(agent_steps, 512), policy_kwargs=features)
    agent.learn(agent_steps).save(out / "ppo")
    print(f"Trained PPO for {agent.num_timesteps:,} steps; it is in {out}")


if __name__ == "__main__":
    tyro.cli(main)
