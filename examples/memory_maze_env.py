"""Memory Maze (Pasukonis, Lillicrap and Hafner, 2022) as a Gymnasium environment.

Its dependency labmaze has no build past Python 3.12, so the simulator runs in a child process,
in the environment that `make memory-maze` makes. Without a GPU it needs Debian's libosmesa6;
with one, set MUJOCO_GL=egl.
"""

import contextlib
import os
import pickle
import shutil
import subprocess
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from scenemem.data.importers.npz import memory_maze_poses

_EXAMPLES = Path(__file__).absolute().parent
PYTHON = os.environ.get("MEMORY_MAZE_PYTHON", _EXAMPLES.parent / ".venv-memory-maze/bin/python")
SIZES = 9, 11, 13, 15

_FOCAL = 32 / np.tan(np.radians(40))
INTRINSICS = _FOCAL, _FOCAL, 32, 32
MASK = np.pad(np.ones((60, 60), bool), 2)
"""False on the border, which is drawn in the target's colour."""

type Observation = dict[str, np.ndarray]


class MemoryMaze(gymnasium.Env):
    """Reach the object of `target_color`, again and again, for 1,000 to 4,000 steps by `size`.

    Actions are nothing, forward, left, right, forward-left and forward-right. `pose` is the
    camera's, in tiles. `info` has the truth, for scoring: `agent_pos`, `agent_dir`, `target_pos`,
    `targets_pos`, `target_vec`, `targets_vec` and `maze_layout`.

    Args:
        size: Tiles along a side: 9, 11, 13 or 15.
        python: An interpreter that has memory-maze and gym.
    """

    def __init__(self, size: int = 9, python: str | Path = PYTHON) -> None:
        if size not in SIZES:
            raise ValueError(f"size must be one of {SIZES}, not {size}")
        if not shutil.which(python):
            raise FileNotFoundError(
                f"no interpreter at {python}; run `make memory-maze`, or set MEMORY_MAZE_PYTHON "
                "to a Python that has memory-maze and gym"
            )
        self.action_space = spaces.Discrete(6)
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (64, 64, 3), np.uint8),
            pose=spaces.Box(-size, size, (4, 4), np.float32),
            target_color=spaces.Box(0, 1, (3,), np.float32),
        )
        self._playing = False
        self._simulator = subprocess.Popen(
            [python, "-I", _EXAMPLES / "memory_maze_server.py", str(size)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for this process; the child ends when it does.
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        observation, _, _, info = self._ask("reset", None if seed is None else seed % 2**32)
        return observation, info

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if action not in self.action_space:
            raise ValueError(f"an action is an integer from 0 to 5, not {action!r}")
        observation, reward, last, info = self._ask("step", int(action))
        return observation, float(reward), False, last, info

    def close(self) -> None:
        self._simulator.kill()
        with contextlib.suppress(BrokenPipeError), self._simulator:  # Closes its pipes, and waits.
            pass

    def _ask(self, request: str, value: int | None) -> tuple[Observation, Any, bool, dict]:
        try:
            pickle.dump((request, value), self._simulator.stdin)
            self._simulator.stdin.flush()
            info, reward, last = pickle.load(self._simulator.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            raise RuntimeError(
                f"Memory Maze stopped with status {self._simulator.wait()}, and its error is "
                f"above. {self._simulator.args[0]} needs memory-maze, gym and OpenGL (libosmesa6)"
            ) from None
        self._playing = not last
        observation = {
            "image": info.pop("image"),
            "pose": memory_maze_poses(info["agent_pos"], info["agent_dir"]).astype(np.float32),
            "target_color": info.pop("target_color").astype(np.float32),
        }
        return observation, reward, bool(last), info
