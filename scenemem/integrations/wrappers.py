"""Give any Gymnasium environment, single or vectorised, a scene memory."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from scenemem import files
from scenemem.integrations.sensors import Getter, Reading, Sensors
from scenemem.integrations.specs import for_spec, from_spec, named
from scenemem.models import weights
from scenemem.models.model import MemoryModel
from scenemem.odometry import Drift
from scenemem.remember.tracking import Reckoner

type Info = dict[str, Any]
type Observation = dict[str, Any]

GAIN, TRACKED = "entropy_gain", "tracked_pose"


class _Remembering:
    """What the single and the vector wrapper share."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any] | VectorEnv,
        model: MemoryModel,
        *,
        image: Getter = "image",
        pose: Getter = "pose",
        depth: Getter | None = None,
        intrinsics: Any = None,
        mask: Any = None,
        key: str | None = "memory",
        fade: float = 0.0,
        views: int | None = 0,
        curiosity: float = 0.0,
        curiosity_cap: float = 0.3,
        track: bool | Drift = False,
    ) -> None:
        if not (np.isfinite(curiosity) and min(curiosity, curiosity_cap) >= 0):
            raise ValueError("curiosity and curiosity_cap must be 0 or more")
        self.sensors, self.key = Sensors(env, image, pose, depth, intrinsics, mask), key
        self._curiosity, self._cap = curiosity, curiosity_cap
        try:
            model.check_size(self.sensors.image_size)
        except ValueError as error:
            raise ValueError(
                f"{error}. To resize them, pass image=lambda observation, info: ..."
            ) from None
        if isinstance(env, VectorEnv):
            batch, space = env.num_envs, env.single_observation_space
        else:
            batch, space = None, env.observation_space
        if not isinstance(track, bool | Drift):
            raise ValueError(f"track must be True, False or a scenemem.Drift, not {track!r}")
        self.memory = model.new_memory(batch, fade, (views or None) if track else views)
        self._reckoner = None
        if track:
            self.memory.check_views()
            self._reckoner = Reckoner(self.memory, Drift() if track is True else track)
        if self.sensors.sample:  # So that what the model does not take is refused now.
            self.write(self.sensors.sample)
            self.reset()
        self._whole = None if isinstance(space, spaces.Dict) else "observation"
        if self.sensors.whole_is_image:
            self._whole = "image"
        parts: Any = {self._whole: space} if self._whole else dict(space)  # type: ignore[call-overload]
        if key in parts:
            raise ValueError(f"the observation already has {key!r}; pass key=ANOTHER_NAME")
        if key:
            shape = model.new_memory(views=0).read(np.zeros(3)).shape
            parts[key] = spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.space: spaces.Dict = spaces.Dict(parts)

    def reset(self, mask: np.ndarray | None = None) -> None:
        self.memory.reset(mask)
        if self._reckoner:
            self._reckoner.reset(mask)

    def write(self, reading: Reading, worlds: np.ndarray | None = None) -> tuple[Info, Any]:
        """What goes to the info, and the code if one is wanted. `reading` is of `worlds` alone."""
        memory, optional = self.memory if worlds is None else self.memory[worlds], dict(reading)
        images, poses, info = optional.pop("image"), optional.pop("pose"), {}
        if self._reckoner:
            camera = optional.get("intrinsics"), optional.get("mask")
            poses = info[TRACKED] = self._reckoner(images, poses, *camera, worlds)
        info[GAIN] = memory.write(images, poses, **optional)
        return info, memory.read(poses) if self.key else None

    def joined(self, observation: Any, code: np.ndarray | None) -> Observation:
        parts = {self._whole: observation} if self._whole else dict(observation)
        return parts | ({self.key: code} if self.key else {})

    def bonus(self, gain: Any) -> Any:
        return np.clip(self._curiosity * gain, 0, self._cap)


class SceneMemoryWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Writes each frame to `self.memory`, which is cleared for each episode.

    The observation becomes a dict that also holds the memory's code, and `info["entropy_gain"]`
    is the fall in entropy. Given a vector environment, it makes a `VectorSceneMemoryWrapper`.

    Args:
        model: A scene model, or what `scenemem.load` takes.
        image: The observation's key for the image, or a function of observation and info.
            An observation that is just an image needs neither.
        pose: The same for the pose: x, y and yaw, or a 4x4 camera-to-world matrix.
        depth: The same for depth along the optical axis, if there is any.
        intrinsics: The same for fx, fy, cx and cy; or those four numbers.
        mask: The same for booleans that are false on an overlay; or one such image.
        key: The name of the code in the observation. With None, no code is read.
        fade: The share of a cell's contents that each new view of it replaces.
        views: The most views that a world keeps whole, which renders and `find` need.
        curiosity: Reward added for each nat of gain.
        curiosity_cap: The most that is added in one step.
        track: Take the pose as odometry, and correct it before each write. The result is in
            `info["tracked_pose"]`. A `Drift` says how the odometry errs. It keeps views.
    """

    def __new__(cls, env: Any = None, *args: Any, **options: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorSceneMemoryWrapper(env, *args, **options)
        return super().__new__(cls)

    def __init__(self, env: Any, model: MemoryModel | files.PathLike, **options: Any) -> None:
        loaded, options = _loaded(model), {key: from_spec(each) for key, each in options.items()}
        super().__init__(env)
        self._shared = _Remembering(env, loaded, **options)
        self.memory, self.observation_space = self._shared.memory, self._shared.space
        self._ended = False
        name = loaded.source or "<unsaved model>"
        recorded = {key: for_spec(each) for key, each in options.items()}
        gymnasium.utils.RecordConstructorArgs.__init__(self, model=named(name, loaded), **recorded)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._ended = False
        self._shared.reset()
        return self._observe(observation, info)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # An episode that was over and no longer is has been reset from within, as by `Autoreset`.
        restarted = self._ended and not (terminated or truncated)
        self._ended = terminated or truncated
        if restarted:
            self._shared.reset()
        observation, info = self._observe(observation, info)
        bonus = 0.0 if restarted else float(self._shared.bonus(info[GAIN]))
        return observation, float(reward) + bonus, terminated, truncated, info

    def _observe(self, observation: Any, info: Info) -> tuple[Observation, Info]:
        written, code = self._shared.write(self._shared.sensors(observation, info))
        return self._shared.joined(observation, code), info | written


class VectorSceneMemoryWrapper(VectorWrapper):
    """`SceneMemoryWrapper` for all worlds at once, under any autoreset mode.

    Functions for `image` and `pose` get the batched observation and info.
    """

    def __init__(self, env: VectorEnv, model: MemoryModel | files.PathLike, **options: Any) -> None:
        super().__init__(env)
        self._shared = _Remembering(env, _loaded(model), **options)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.memory, self.single_observation_space = self._shared.memory, self._shared.space
        self.observation_space = batch_space(self._shared.space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._resets_next = ~self._everyone
        self._code: Any = None
        self._started = False

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        # Gymnasium's vector environments take the mask out of the options.
        mask = np.array((options or {}).get("reset_mask", self._everyone))
        observation, info = self.env.reset(seed=seed, options=options)
        mask, self._started = mask if self._started else self._everyone, True
        self._shared.reset(mask)
        self._resets_next &= ~mask
        info = self._write(self._shared.sensors(observation, info), info, mask)
        return self._shared.joined(observation, self._code), info

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        ended, restarted = terminated | truncated, self._resets_next
        self._resets_next = ended & (self._mode == AutoresetMode.NEXT_STEP)
        reading = self._shared.sensors(observation, info)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            # A function may fill the same array every time.
            reading = {name: part.copy() for name, part in reading.items()}
            info, restarted = self._finish(observation, reading, info, ended), ended
            reward = reward + self._shared.bonus(info["final_info"][GAIN])
        self._shared.reset(restarted)
        info = self._write(reading, info, self._everyone)
        reward = reward + self._shared.bonus(info[GAIN]) * ~restarted
        return self._shared.joined(observation, self._code), reward, terminated, truncated, info

    def _write(self, reading: Reading, info: Info, mask: np.ndarray) -> Info:
        written: Info = {GAIN: np.zeros(0)}
        if mask.all():
            written, self._code = self._shared.write(reading)
        elif mask.any():
            chosen = {name: part[mask] for name, part in reading.items()}
            written, code = self._shared.write(chosen, mask)
            if code is not None:
                self._code = self._code.copy()
                self._code[mask] = code
        for name, rows in written.items():
            info = info | {
                name: np.zeros((self.num_envs, *rows.shape[1:])),
                f"_{name}": mask.copy(),
            }
            info[name][mask] = rows
        return info

    def _finish(self, observation: Any, fresh: Reading, info: Info, ended: np.ndarray) -> Info:
        """Write the last frames of episodes that have already been reset."""
        space, final = self.env.single_observation_space, info["final_obs"].copy()
        current = iterate(self.env.observation_space, observation)
        last = [final[world] if ended[world] else each for world, each in enumerate(current)]
        empty: Any = create_empty_array(space, self.num_envs)
        final_info = _filled(info["final_info"], info, ended)
        reading = self._shared.sensors(concatenate(space, last, empty), final_info)
        written = ended & ~self._of_next_episode(reading, fresh, ended)
        final_info = self._write(reading, info["final_info"], written)
        for world in np.flatnonzero(ended):
            code = None if self._code is None else self._code[world]
            final[world] = self._shared.joined(final[world], code)
        return info | {"final_obs": final, "final_info": final_info}

    def _of_next_episode(self, last: Reading, fresh: Reading, ended: np.ndarray) -> np.ndarray:
        """A function that asks the simulator, and not its arguments, tells of the next episode."""
        late = ~self._everyone
        for name in self._shared.sensors.moving_functions:
            same = ended & (last[name] == fresh[name]).reshape(self.num_envs, -1).all(1)
            if same.any():
                warnings.warn(
                    f"the {name} function gave the same for an episode's last frame as for the "
                    "next one's first, so that last frame is not written. Under SAME_STEP, take "
                    f"the {name} from the observation or the info",
                    stacklevel=1,
                )
            late |= same
        return late


def _filled(final: Info, current: Info, ended: np.ndarray) -> Info:
    """The final info where a world has ended, so that functions get a true row for every world."""
    filled = dict(current)
    for name, values in final.items():
        other: Any = current.get(name)
        if isinstance(values, dict):
            filled[name] = _filled(values, other or {}, ended)
        elif np.shape(other) == np.shape(values):
            filled[name] = np.where(ended, values.T, np.asarray(other).T).T
        else:
            filled[name] = values
    return filled


def _loaded(model: MemoryModel | files.PathLike) -> MemoryModel:
    model = from_spec(model)
    return model if isinstance(model, MemoryModel) else weights.load(model)
