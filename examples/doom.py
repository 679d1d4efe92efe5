"""ViZDoom's my_way_home as a Gymnasium environment with a pose. Needs `pip install vizdoom`."""

import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import vizdoom
from gymnasium import spaces

_BUTTONS = "MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT", "MOVE_BACKWARD"
_ACTIONS = (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1)
_CAMERA = "CAMERA_POSITION_X", "CAMERA_POSITION_Y", "CAMERA_ANGLE"

type Observation = dict[str, np.ndarray]


class MyWayHome(gymnasium.Env):
    """Find the green vest in a maze of eight rooms, from a random start, within 2,100 tics.

    Actions are nothing, forward, left, right, forward-left and forward-right, each held for
    `frame_skip` tics. `pose` is x, y and yaw, in Doom's units. The weapon and the head's bobbing
    are not drawn. `size` is a height and a width that ViZDoom offers.
    """

    metadata = {"scores": ["success"], "render_modes": []}  # noqa: RUF012

    def __init__(self, frame_skip: int = 4, size: tuple[int, int] = (120, 160)) -> None:
        self.action_space = spaces.Discrete(len(_ACTIONS))
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (*size, 3), np.uint8), pose=spaces.Box(-np.inf, np.inf, (3,))
        )
        self._frame_skip, self._game = frame_skip, _start("my_way_home", size)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._game.set_seed(int(self.np_random.integers(2**31)))
        self._game.new_episode()
        return self._observe(), {"success": 0.0}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict]:
        reward = self._game.make_action(_ACTIONS[action], self._frame_skip)
        found, ended = reward > 0.5, self._game.is_episode_finished()
        # The game draws nothing once it is over.
        observation = {name: part.copy() for name, part in self._last.items()}
        observation = observation if ended else self._observe()
        return observation, reward, found, ended and not found, {"success": float(found)}

    def close(self) -> None:
        self._game.close()

    def _observe(self) -> Observation:
        state = self._game.get_state()
        x, y, degrees = state.game_variables
        pose = np.float32([x, y, np.radians(degrees)])
        self._last = {"image": state.screen_buffer.copy(), "pose": pose}
        return dict(self._last)


def picture_of_vest() -> np.ndarray:
    """Taken in another level, where the vest is put down for the purpose."""
    game = _start("basic", (240, 320), "+sv_cheats 1")
    game.make_action(_ACTIONS[2], 12)  # Away from the monster.
    game.send_game_command("summon GreenArmor")
    game.make_action(_ACTIONS[0], 60)
    game.make_action((0, 0, 0, 1), 5)
    game.make_action(_ACTIONS[0], 40)
    picture = game.get_state().screen_buffer[136:216, 120:200].copy()
    game.close()
    return picture


def _start(scenario: str, size: tuple[int, int], arguments: str = "") -> vizdoom.DoomGame:
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path) / f"{scenario}.cfg"))
    game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{size[1]}X{size[0]}"))
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    for overlay in ("hud", "weapon", "crosshair", "messages"):
        getattr(game, f"set_render_{overlay}")(False)
    game.add_game_args(f"+movebob 0 {arguments}")
    game.set_available_buttons([getattr(vizdoom.Button, name) for name in _BUTTONS])
    game.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in _CAMERA])
    game.set_window_visible(False)
    game.set_doom_config_path(str(Path(tempfile.gettempdir()) / "scenemem-vizdoom.ini"))
    game.init()
    return game


gymnasium.register("MyWayHome-v0", MyWayHome)
