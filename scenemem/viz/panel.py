"""The live panel of an agent at play: render | observation | map | memory."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont

from scenemem.agents.config import EPSILON
from scenemem.agents.rollout import Rollout
from scenemem.agents.weights import Agent
from scenemem.memory.ray import HIT, normalise
from scenemem.models.memory import Memory
from scenemem.models.pixels import SPAN
from scenemem.sim.collect import CollectWorlds
from scenemem.sim.layouts import FREE
from scenemem.viz.figures import BLUE, ORANGE

_SIDE, _GAP, _TITLE = 204, 6, 22


def play(agent: Agent, seed: int = 0, every: int = 2) -> Iterator[Image.Image]:
    """One episode. Each render is made before the frame beside it is written."""
    rollout = Rollout(agent.model, 1, seed)
    worlds: CollectWorlds = rollout.envs.unwrapped.worlds  # type: ignore[attr-defined]
    memory, path = agent.model.new_memory(), []
    while True:
        image, pose = rollout.observation["image"][0], rollout.observation["pose"][0]
        path.append(pose)
        shown = len(path) % every == 0 or rollout.ended[0]
        render = memory.render(pose) if shown else None
        memory.write(image, pose)
        if render is not None:
            yield _row(
                {
                    "render from memory": Image.fromarray(render),
                    "observation": Image.fromarray(image),
                    f"map: step {len(path) - 1}, {rollout.returns[0]:.0f} balls": _map(
                        worlds, np.array(path)
                    ),
                    "memory": _cells(memory, worlds.scenes.layouts.shape[1]),
                }
            )
        if rollout.ended[0]:
            return
        rollout.step(rollout.choose(agent.network, EPSILON))


def _row(pictures: dict[str, Image.Image]) -> Image.Image:
    row = Image.new("RGB", (len(pictures) * (_SIDE + _GAP) - _GAP, _TITLE + _SIDE), "white")
    for index, (title, picture) in enumerate(pictures.items()):
        left = index * (_SIDE + _GAP)
        row.paste(picture.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), (left, _TITLE))
        ImageDraw.Draw(row).text((left, 3), title, "black", ImageFont.load_default(13))
    return row


def _map(worlds: CollectWorlds, path: Float[np.ndarray, "step 3"]) -> Image.Image:
    layout, balls = worlds.scenes.layouts[0], worlds.scenes.objects[0]
    plan = Image.fromarray(np.where(layout[::-1] == FREE, 245, 70).astype(np.uint8))
    plan = plan.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.NEAREST)

    def pixels(points: np.ndarray) -> list[tuple[float, float]]:
        return [(x, _SIDE - y) for x, y in points[:, :2] * (_SIDE / len(layout))]

    draw = ImageDraw.Draw(plan)
    draw.line(pixels(path), "#56B4E9")
    for centre in pixels(balls["position"][balls["radius"] > 0]):
        draw.circle(centre, 3, ORANGE)
    corners = path[-1, 2] + np.array([0, 2.5, -2.5])
    draw.polygon(pixels(path[-1, :2] + 0.5 * np.stack([np.cos(corners), np.sin(corners)], 1)), BLUE)
    return plan


def _cells(memory: Memory, extent: int) -> Image.Image:
    """From above: each column's highest surface, in the colour of its first three channels."""
    lattice = memory.model.config.lattice
    keys, cells = memory.keys.numpy(), normalise(memory.values).cpu().numpy()
    side = round(extent / lattice.spacing)
    x, y = np.floor(keys[:, :2] / lattice.spacing).astype(int).T
    visible = (cells[:, HIT] > 0.3) & (np.minimum(x, y) >= 0) & (np.maximum(x, y) < side)
    picture = np.full((side, side, 3), 255, np.uint8)
    for height in np.unique(keys[:, 2])[:-1]:
        level = visible & (keys[:, 2] == height)
        picture[y[level], x[level]] = (255 * (cells[level, :3] / SPAN + 0.5)).clip(0, 255)
    return Image.fromarray(picture[::-1])
