"""Stage 2, the wrappers, the recorder and the viewer, on all cores."""

import contextlib
import io
import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from measure import Row, gauged, rate
from peers import SameNetwork, SensedEnvs, peer_ppo

import scenemem
from scenemem.agents.families import presets
from scenemem.agents.train import train_agent
from scenemem.extras import needs
from scenemem.files import tensor_files
from scenemem.integrations.sb3 import AsVecEnv
from scenemem.sim.tasks import IDS
from scenemem.sim.wrappers import make_envs
from scenemem.viz.tours import open_tour
from scenemem.viz.viewer import Viewer

with needs("peers"):
    from stable_baselines3 import DQN

TASK, UNIT, PEER = IDS["collect"], "steps/s", "Stable-Baselines3's DQN"
PRESETS = presets()


def peer(steps: int) -> Row:
    """It has less to do than ours: one-step returns, no double Q and no mirroring."""
    config = PRESETS["dqn"]
    policy = {"features_extractor_class": SameNetwork, "net_arch": [], "normalize_images": False}
    agent = DQN(
        "MultiInputPolicy",
        AsVecEnv(SensedEnvs(config.worlds)),
        buffer_size=config.replay,
        batch_size=config.batch,
        train_freq=1,
        target_update_interval=config.target_every * config.worlds,
        exploration_fraction=config.exploration,
        policy_kwargs=policy,
    )
    return rate(Row(PEER, UNIT), steps, agent.learn(1000).learn, steps)


def agent(row: Row, name: str, steps: int, folder: Path, **settings: Any) -> Row:
    config = replace(PRESETS[name], steps=steps, precision="32-true", **settings)
    with gauged(row), contextlib.redirect_stderr(io.StringIO()):
        budget = train_agent(config, folder / row.name, make_envs)
    row.value = budget.steps / budget.seconds
    return row


def in_processes(row: Row, processes: int, steps: int, folder: Path) -> Row:
    """Through the command, since Lightning starts the other processes by running that again."""
    settings = f"ppo --core none --steps {steps} --accelerator cpu --precision 32-true".split()
    command = [sys.executable, "-m", "scenemem", "train-agent", *settings]
    subprocess.run(
        [*command, f"--devices={processes}", f"--out={folder}"], check=True, capture_output=True
    )
    spent = tensor_files.read_header(folder / tensor_files.WEIGHTS)
    row.value = spent["steps"] / spent["seconds"]
    return row


def actor_critics(steps: int, folder: Path) -> Iterator[Row]:
    """The peer has no recurrent policy, so it is compared with `--core none`."""
    cores = torch.get_num_threads()
    for threads in sorted({1, cores}):
        torch.set_num_threads(threads)
        theirs, learner = f"Stable-Baselines3's PPO, {threads} threads", peer_ppo(PRESETS["ppo"])
        yield rate(Row(theirs, UNIT), steps, learner.learn(1).learn, steps)
        row = Row(f"ppo --core none, {threads} threads", UNIT, theirs)
        yield agent(row, "ppo", steps, folder, core="none", accelerator="cpu")
    if (processes := math.gcd(cores, PRESETS["ppo"].worlds)) > 1:
        row = Row(f"ppo --core none --devices {processes}", UNIT, theirs)
        yield in_processes(row, processes, steps, folder / "processes")
    for name in ("ppo", "a2c", "frmqn", "neural-map", "foresim", "smn-ppo-ent"):
        yield agent(Row(name, UNIT), name, steps // 3, folder)


def wrapper(worlds: int | None, steps: int) -> Row:
    env = gymnasium.make_vec(TASK, worlds) if worlds else gymnasium.make(TASK)
    env = scenemem.SceneMemoryWrapper(env, scenemem.load("smn-maze"))
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(5, size=(steps, worlds) if worlds else steps)

    def play() -> None:
        for action in actions:
            env.step(action)

    name = f"wrapper, {worlds} worlds" if worlds else "wrapper, one environment"
    return rate(Row(name, UNIT), actions.size, play)


def memory_env(steps: int) -> Iterator[Row]:
    """In the memory of a walk. Panoramas are rendered on first visits, so the same play repeats."""
    memory, walk = scenemem.load("smn-maze").new_memory(), gymnasium.make(IDS["point-goal"])
    walk.reset(seed=0)
    for action in np.random.default_rng(0).integers(5, size=300):
        seen = walk.step(action)[0]
        memory.write(seen["image"], seen["pose"])

    def play(envs: gymnasium.vector.VectorEnv, steps: int) -> None:
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(5, size=(steps - 1, envs.num_envs)):
            envs.step(actions)

    exact, envs = (scenemem.MemoryVectorEnv(memory, 32, cache=cache) for cache in (0, 1024))
    name = "MemoryEnv, 32 worlds, rendering every frame"
    play(exact, 2)
    yield rate(Row(name, UNIT), 32 * 10, play, exact, 10)
    for state in ("filling its cache", "cached"):
        yield rate(Row(f"MemoryEnv, 32 worlds, {state}", UNIT, name), 32 * steps, play, envs, steps)


def viewer(frames: int) -> Row:
    """While the agent plays at its highest speed."""
    with contextlib.redirect_stdout(io.StringIO()):
        page = Viewer(*open_tour("collector", None))
        page.speed = 60
        page.play()

        def play() -> None:
            while len(page.watcher) < frames:
                page.tick()

        row = rate(Row("viewer's server, with no browser", "frames/s"), frames, play)
        page.server.stop()
    return row


def rows(folder: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    for worlds, steps in ((None, 600), (32, 300), (256, 40)):
        yield wrapper(worlds, steps)
    record = lambda: scenemem.record(gymnasium.make(TASK), folder / "a.h5", 1000)  # noqa: E731
    yield rate(Row("record", "frames/s"), 1000, record)
    yield from memory_env(200)
    yield viewer(200)
    yield peer(30_000)
    yield agent(Row("dqn", UNIT, PEER), "dqn", 30_000, folder)
    yield agent(Row("smn-dqn-ent", UNIT, PEER), "smn-dqn-ent", 12_000, folder)
    yield from actor_critics(30 * 1024, folder)
    yield agent(Row("mah", UNIT), "mah", 30_000, folder)
    yield agent(Row("mmn", UNIT, "mah"), "mmn", 12_000, folder)
