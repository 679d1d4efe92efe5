"""The half of memory_maze_env.py that runs under Python 3.12 or older, where Memory Maze installs.

It answers pickled requests, ("reset", seed) or ("step", action), until its input ends.
"""

import contextlib
import functools
import io
import os
import pickle
import sys
from types import SimpleNamespace
from typing import Any
from unittest import mock

os.environ.setdefault("MUJOCO_GL", "osmesa")
# Images this small are drawn soonest on the calling thread.
os.environ.setdefault("LP_NUM_THREADS", "0")
os.environ.setdefault("DISABLE_RENDER_THREAD_OFFLOADING", "1")

with contextlib.redirect_stderr(io.StringIO()):  # gym, which it needs, says that it is obsolete.
    from absl import logging
    from dm_control.locomotion.arenas import labmaze_textures
    from dm_control.locomotion.props.target_sphere import TargetSphere
    from memory_maze import tasks

# The two patches below skip repeated work. Images, poses and rewards stay the same, bit for bit.


def new_maze(size: str, seed: int | None) -> Any:
    """Unpatched, it would load ten copies of the walls' textures."""
    textures = functools.cache(labmaze_textures.WallTextures)
    with mock.patch.object(tasks, "labmaze_textures", SimpleNamespace(WallTextures=textures)):
        return getattr(tasks, f"memory_maze_{size}x{size}")(global_observables=True, seed=seed)


def search_contacts_if_touched(target: TargetSphere, physics: Any, rng: Any) -> None:
    """Unpatched, each target would search them in a Python loop, fifty times a step."""
    if target._geom_id in physics.data.ptr.contact.geom.flat:
        target._update_activation(physics)


def serve(size: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What libraries print must not land among the replies.
    logging.set_verbosity(logging.ERROR)
    TargetSphere.after_substep = search_contacts_if_touched
    maze = None
    while sys.stdin.buffer.peek(1):
        request, value = pickle.load(sys.stdin.buffer)
        if request == "reset" and (maze is None or value is not None):
            maze = new_maze(size, value)  # It takes a seed only here.
        step = maze.reset() if request == "reset" else maze.step(value)
        pickle.dump((dict(step.observation), step.reward, step.last()), replies)
        replies.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
