"""Memory Maze, a simulator that is not ours, the whole way: record, pretrain, wrap, train.

Needs the extra [sb3], and the simulator that memory_maze_env.py describes.

make memory-maze
python examples/another_simulator.py --out runs/memory-maze
"""

from pathlib import Path

import gymnasium
import tyro
from memory_maze_env import MemoryMaze

import scenemem
from scenemem.extras import needs
from scenemem.integrations.sb3 import SceneFeatures
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.train import train

with needs("sb3"):
    from stable_baselines3 import PPO


def main(out: Path, frames: int = 8000, model_steps: int = 2500, agent_steps: int = 4096) -> None:
    """Finished stages are skipped when it is run again."""
    if not (out / "walks.h5").exists():
        # Short episodes, since a model learns more from a new maze than from more of the last.
        with gymnasium.wrappers.TimeLimit(MemoryMaze(), 200) as walks:
            scenemem.record(walks, out / "walks.h5", frames, seed=1000)
    config = TrainConfig(data=str(out / "walks.h5"), init="smn-maze", steps=model_steps, scenes=1)
    train(config, out / "model")

    model = scenemem.load(out / "model")
    features = {
        "features_extractor_class": SceneFeatures,
        "features_extractor_kwargs": {"ignore": ("pose",)},
    }
    with scenemem.SceneMemoryWrapper(MemoryMaze(), model, curiosity=0.003) as env:
        rollout = min(agent_steps, 512)
        agent = PPO("MultiInputPolicy", env, n_steps=rollout, policy_kwargs=features, seed=2000)
        agent.learn(agent_steps).save(out / "ppo")
    print(f"Trained PPO for {agent.num_timesteps:,} steps; it is in {out}")


if __name__ == "__main__":
    tyro.cli(main)
