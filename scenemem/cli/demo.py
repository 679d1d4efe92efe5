from pathlib import Path

import tyro

from scenemem import files
from scenemem.agents.dqn.config import DqnConfig
from scenemem.pretrain.config import TrainConfig


def demo(
    out: Path = Path("runs/demo"),
    model_minutes: float = 2.0,
    agent_minutes: float = 6.0,
    episodes: int = 50,
    seed: int = 0,
) -> None:
    """Remember a building, train a scene model and an agent from scratch, and write report.html.

    Args:
        out: The folder for both runs and the report. The same command again continues them.
        model_minutes: Time for the scene model.
        agent_minutes: Time for the agent.
        episodes: Unseen mazes that the agent is scored on.
        seed: For the building and for both runs.
    """
    out = files.as_path(out)
    stage_1 = TrainConfig(minutes=model_minutes, seed=seed, validate_every=200)
    stage_2 = DqnConfig(minutes=agent_minutes, seed=seed, model=str((out / "model").resolve()))
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1, not {episodes}")

    from scenemem.agents.train import train_agent
    from scenemem.pretrain.train import train
    from scenemem.sim.wrappers import make_envs
    from scenemem.viz.report import Report
    from scenemem.viz.room import remember_room

    report = Report(out)
    print("1/4 Remembering a building with the shipped smn-any", flush=True)
    print(report.add_room(remember_room(seed)))
    print(f"Open {report.path}; it grows as the demo goes on")
    print("2/4 Learning a scene memory from images and poses", flush=True)
    model_budget = train(stage_1, out / "model")
    print("3/4 Learning to collect balls on the frozen memory", flush=True)
    agent_budget = train_agent(stage_2, out / "agent", make_envs)
    print("4/4 Scoring both on unseen mazes", flush=True)
    print(report.add_runs(str(model_budget), str(agent_budget), episodes))
    print(f"Open {report.path}")


def main(arguments: list[str]) -> None:
    tyro.cli(demo, args=arguments, prog="scenemem demo")
