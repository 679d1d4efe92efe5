"""The navigator as a `Policy`, and as one call a step for a single robot."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from scenemem import files
from scenemem.agents.navigator.actions import choices_of
from scenemem.agents.navigator.goals import Picture, read_goal
from scenemem.agents.navigator.mapper import Mapper
from scenemem.agents.navigator.motion import Motion
from scenemem.agents.navigator.pilot import Fix, Pilot, Status
from scenemem.agents.policy import Actions, TimeStep, no_actions
from scenemem.frames import as_poses
from scenemem.geometry import Poses
from scenemem.memory import protocols
from scenemem.memory.arrays import host
from scenemem.memory.inputs import is_whole
from scenemem.models import weights
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.remember.tracking import Reckoner

SENSORS = "intrinsics", "depth", "mask"
_RAREST = 100


@dataclass
class Voyage:
    """The navigator's state in a batch of worlds. Only `motion` outlasts an episode."""

    memory: Memory
    reckoner: Reckoner
    motion: Motion
    pilots: dict[int, Pilot]

    @property
    def status(self) -> list[Status]:
        """Of each world, as of its latest action."""
        return [pilot.status for pilot in self.pilots.values()]


class Navigator:
    """Explores, or goes to a goal, by planning on a scene memory. It needs no training.

    Call it with each image and pose of one robot, or use it as a `Policy` in many worlds. Then
    observations have an `image` and a `pose`, and perhaps `intrinsics`, `depth` and a `mask`.

    Args:
        model: `smn` or `smn-any`; or what `scenemem.load` takes.
        action_space: What each action does is found out from the poses.
        point: A goal: x and y on the ground. This and the next two may also be a key of the
            observations. With none of them, or with NaN or a black image, it explores.
        picture: A goal: the place where this image was taken.
        thing: A goal: whatever looks like the middle of this image.
        within: How near a goal is near enough, in the units of the poses. By default it comes as
            near as its map allows, and touches a thing.
        memory: Each episode starts with a copy of this memory of the place, which has the poses'
            frame and the same model. A batched one has a scene for each world.
        track: Correct each pose against the memory, for poses that drift.
        every: Write only every so many frames to the memory, which saves most of the time.
        views: The most views that a world keeps whole. With `smn` and neither pictures, things nor
            tracking, 0 saves time and space.
    """

    def __init__(
        self,
        model: MemoryModel | files.PathLike,
        action_space: spaces.Space[Any],
        *,
        point: Any = None,
        picture: Any = None,
        thing: Any = None,
        within: float | None = None,
        memory: Memory | None = None,
        track: bool = False,
        every: int = 1,
        views: int | None = None,
    ) -> None:
        if not is_whole(every, 1, _RAREST):
            raise ValueError(f"every must be a whole number from 1 to {_RAREST}, not {every!r}")
        if within is not None and not 0 < within < np.inf:
            raise ValueError(f"within must be a positive length, not {within}")
        self.model = model if isinstance(model, MemoryModel) else weights.load(model)
        if not isinstance(self.model, protocols.Mapping):
            kind = self.model.config.kind
            raise ValueError(f"the navigator needs a map, as smn and smn-any have; {kind} has none")
        self.action_space, self._choices = action_space, choices_of(action_space)
        self._track, self._every, self._views = track, every, views
        self._within, self._known = within or 0.0, memory
        self._goal = self._one_goal(point=point, picture=picture, thing=thing)
        self._own = self.initial_state(1)
        self._last_action: Actions | None = None

    def __call__(
        self,
        image: Any,
        pose: Any,
        *,
        point: Any = None,
        picture: Any = None,
        thing: Any = None,
        intrinsics: Any = None,
        depth: Any = None,
        mask: Any = None,
    ) -> Any:
        """The action that one robot should take now; it is trusted to take it.

        A goal holds for this step only, in place of the constructor's. The memory stays when the
        goal changes. The other arguments are those of `Memory.write`.
        """
        goal = self._one_goal(point=point, picture=picture, thing=thing) or self._goal
        parts = dict(zip(SENSORS, (intrinsics, depth, mask), strict=True), image=image, pose=pose)
        seen = {name: host(part)[None] for name, part in parts.items() if part is not None}
        first = np.array([self._last_action is None])
        last = no_actions(self.action_space, 1) if self._last_action is None else self._last_action
        self._observe(self._own, seen, first, last, goal)
        self._last_action = self.act(self._own)
        return self._last_action[0].copy()

    @property
    def status(self) -> Status:
        """Of the robot, as of the latest call."""
        return Status.EXPLORING if self._last_action is None else self._own.status[0]

    @property
    def memory(self) -> Memory:
        """The robot's."""
        return self._own.memory[0]

    def reset(self) -> None:
        """The robot starts anew, somewhere else. What its actions do is not forgotten."""
        self._own.memory.reset()
        self._last_action = None

    def initial_state(self, worlds: int) -> Voyage:
        memory = self.model.new_memory(worlds, views=self._views)
        return Voyage(memory, Reckoner(memory), Motion(self._choices), {})

    def observe(self, state: Voyage, now: TimeStep) -> Voyage:
        self._observe(state, now.observation, now.first, now.last_action, self._goal)
        return state

    def act(self, state: Voyage, rng: np.random.Generator | None = None) -> Actions:
        return self._choices.actions[[pilot.act() for pilot in state.pilots.values()]]

    def _observe(
        self, state: Voyage, seen: Any, first: np.ndarray, actions: Actions, goal: dict[str, Any]
    ) -> None:
        keys = {"image", "pose", *(each for each in goal.values() if isinstance(each, str))}
        if not isinstance(seen, Mapping) or not keys <= seen.keys():
            raise ValueError(f"the navigator needs observations with {', '.join(sorted(keys))}")
        goals = [
            read_goal(
                {kind: seen[g][world] if isinstance(g, str) else g for kind, g in goal.items()}
            )
            for world in range(len(first))
        ]
        for kind, given in goals:
            if kind is Picture and given is not None:
                self.model.check_size(given.shape[:2])
        odometry = poses = self._cameras(seen["pose"], len(first))
        sensors = {name: seen[name] for name in SENSORS if name in seen}
        self._begin(state, first)
        if self._track:
            lens = sensors.get("intrinsics"), sensors.get("mask")
            poses = self._cameras(state.reckoner(seen["image"], seen["pose"], *lens), len(first))
        ages = [0 if new else state.pilots[world].steps + 1 for world, new in enumerate(first)]
        if (due := np.array(ages) % self._every == 0).any():
            parts = {name: part[due] for name, part in sensors.items()}
            state.memory[due].write(seen["image"][due], poses[due], **parts)
        for world, where in enumerate(map(Fix, poses, odometry, strict=True)):
            if first[world]:
                mapper = Mapper(state.memory[world], where.pose, known=self._known is not None)
                state.pilots[world] = Pilot(mapper, state.motion, where, self._within)
            else:
                state.pilots[world].see(where, self._choices.number_of(actions[world]), due[world])
            state.pilots[world].aim(*goals[world])
        state.motion.refit()

    def _begin(self, state: Voyage, first: np.ndarray) -> None:
        state.memory.reset(first)
        state.reckoner.reset(first)
        if (known := self._known) is not None:
            for world in np.flatnonzero(first).tolist():
                state.memory[world].merge(known[world] if known.batch else known)

    def _cameras(self, given: Any, worlds: int) -> Poses:
        poses = as_poses(given, self.model.eye_height.item())
        if poses.shape[:-2] != (worlds,):
            raise ValueError(f"expected one pose for each world, not shape {np.shape(given)}")
        return self.model.upright.T @ poses if np.shape(given)[-1] == 3 else poses

    def _one_goal(self, **kinds: Any) -> dict[str, Any]:
        goal = {kind: given for kind, given in kinds.items() if given is not None}
        if len(goal) > 1:
            raise ValueError(f"give one goal, not {' and '.join(goal)}")
        if self._views == 0 and (self._track or goal.keys() - {"point"}):
            raise ValueError("pictures, things and tracking need kept views, so views cannot be 0")
        return goal
