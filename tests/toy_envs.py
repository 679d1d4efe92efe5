"""Small environments that are not ours, whose best returns are known."""

import gymnasium
import numpy as np
from gymnasium import spaces

from scenemem import geometry

IMAGE, POSE = spaces.Box(0, 255, (12, 20, 3), np.uint8), spaces.Box(-np.inf, np.inf, (3,))
COLOURS = np.array([(255, 0, 0), (0, 0, 255), (90, 90, 90)], np.uint8)


def frame(colour=2):
    return np.full(IMAGE.shape, COLOURS[colour])


class Dials(gymnasium.Env):
    """One step. The key named `tells` shows which of two actions pays; the others are noise."""

    observation_space = spaces.Dict(
        rgb=IMAGE,
        tiny=spaces.Box(-1, 1, (1,)),
        huge=spaces.Box(-np.inf, np.inf, (1,), np.float64),
        colour=spaces.Discrete(2, start=5),
        robot=spaces.Dict(gears=spaces.MultiDiscrete([3, 2]), lamps=spaces.MultiBinary(2)),
        mission=spaces.Text(9),
    )
    action_space = spaces.Discrete(2, start=3)

    def __init__(self, tells="tiny"):
        self.tells = tells

    def reset(self, *, seed=None, options=None):
        assert seed is None or seed < 2**31  # As many simulators insist.
        super().reset(seed=seed)
        bits = dict(
            zip(("tiny", "huge", "colour"), self.np_random.integers(2, size=3), strict=True)
        )
        self.answer = 3 + bits[self.tells]
        self.seen = {
            "rgb": frame(),
            "tiny": np.float32([1e-5 * bits["tiny"]]),
            "huge": np.array([1e9 + 1e3 * bits["huge"]]),
            "colour": 5 + bits["colour"],
            "robot": {"gears": np.array([2, 0]), "lamps": np.int8([0, 1])},
            "mission": "turn",
        }
        return self.seen, {"pose": (0, 0, 0)}

    def step(self, action):
        info = {"pose": (0, 0, 0)} | ({"is_success": True} if action == self.answer else {})
        return self.seen, float(action == self.answer), True, False, info


class Circuit(gymnasium.Env):
    """Two buttons, to step and to turn, in a world with y up and `unit`s of length."""

    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (37, 50, 3), np.uint8),
        pose=spaces.Box(-np.inf, np.inf, (4, 4), np.float64),
    )
    action_space = spaces.MultiBinary(2)

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.uniform(-3, 3, 3)
        return self.step((0, 0))[0], {}

    def step(self, action):
        self.at[2] += 0.3 * action[1]
        self.at[:2] += 0.25 * action[0] * np.array([np.cos(self.at[2]), np.sin(self.at[2])])
        level = geometry.ground_to_matrix(self.at * (self.unit, self.unit, 1), self.unit)
        pose = geometry.upright((0, 1, 0)).T @ geometry.tilt(level, -0.4)
        image = self.np_random.integers(256, size=(37, 50, 3), dtype=np.uint8)
        return {"image": image, "pose": pose}, float(action[0]), False, False, {}


class Cue(gymnasium.Env):
    """The first frame names a door, which is chosen two steps later. In between only action 0 leads
    on, so that the last action tells nothing: with no memory the best return is 0.5."""

    observation_space = spaces.Dict(image=IMAGE, pose=POSE)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door, self.steps = self.np_random.integers(2), 0
        return self.showing(frame(self.door)), {}

    def step(self, action):
        self.steps += 1
        ended = self.steps == 3 or (self.steps == 2 and action != 0)
        prize = float(self.steps == 3 and action == self.door)
        return self.showing(frame() * (self.steps - 1)), prize, bool(ended), False, {}

    def showing(self, image):
        return {"image": image, "pose": np.float32([self.steps, 0, 0])}


class Aim(Cue):
    """One step. Red asks for the action (11, -150) and blue for (13, 50); a miss costs its square,
    in halves of each range, times a thousand."""

    action_space = spaces.Box(np.float32([10, -200]), np.float32([14, 200]))

    def step(self, action):
        assert self.action_space.contains(action)
        miss = (action - [(11, -150), (13, 50)][self.door]) / (2, 200)
        return self.showing(frame()), -1000 * float(miss @ miss), True, False, {}


gymnasium.register("toys/Cue-v0", Cue)
gymnasium.register("toys/Dials-v0", Dials)
gymnasium.register("toys/Circuit-v0", Circuit, max_episode_steps=6)
