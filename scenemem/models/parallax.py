"""The network that turns a plane sweep into depth."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.kept.matches import NARROW, WIDE, Matches
from scenemem.kept.sweep import MEASURES, PATCH
from scenemem.kept.warps import FAR
from scenemem.models.config import UNetConfig
from scenemem.models.planes import FromPlanes, ToPlanes, join_pixels, smoothed, split_pixels
from scenemem.models.unet import UNet

_SWEEPS = [len(WIDE), len(NARROW)]
_OUTPUTS = [*_SWEEPS, 7, 4 * 9, 4 * 4]


class Depth(NamedTuple):
    """Rows and columns are half the image's. A level is log(nearness + FAR)."""

    level: Float[Tensor, "view row column"]
    confidence: Float[Tensor, "view row column"]
    """The logit of the level's being right."""
    sky: Float[Tensor, "view row column"]
    """A logit."""
    wide: Float[Tensor, "view depth patch_row patch_column"]
    """Logits over the steps of the wide sweep."""
    narrow: Float[Tensor, "view patch_row patch_column"]
    """The level according to the narrow sweep."""

    def nearness(self) -> Float[Tensor, "view row column"]:
        return (self.level.exp() - FAR).clamp(min=1e-3) * (self.sky < 0)


def to_level(nearness: Tensor) -> Tensor:
    return (nearness + FAR).log()


class Parallax(nn.Module):
    """A U-Net over patches, with depths folded into channels. It chooses between the wide sweep,
    which finds a surface anywhere, and the narrow one, which sharpens the hint."""

    wide: Tensor
    narrow: Tensor
    bilinear: Tensor

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.register_buffer(
            "wide", torch.from_numpy(np.log(WIDE + FAR))[:, None, None], persistent=False
        )
        self.register_buffer(
            "narrow", torch.from_numpy(np.log(NARROW))[:, None, None], persistent=False
        )
        sides = torch.tensor([[0.25, 0.75, 0.03], [0.03, 0.75, 0.25]]).log()
        bilinear = (sides[:, None, :, None] + sides[None, :, None, :]).view(4, 9, 1, 1)
        self.register_buffer("bilinear", bilinear, persistent=False)
        self.mix = nn.Parameter(torch.tensor([1.0, 0.3, 0.7, 1.0, 0.0, 0.0]))
        inputs = sum(_SWEEPS) * (MEASURES + 1) + 4 * PATCH**2 + 4 * 3 + 3 + 6
        self.stem = FromPlanes(inputs, config.widths[0])
        self.body = UNet(config)
        self.head = ToPlanes(config.widths[0], sum(_OUTPUTS))

    def forward(self, matches: Matches) -> Depth:
        costs, hints = matches.costs.float(), split_pixels(matches.hint.float())
        hint_levels = to_level(hints[:, :, 0])
        hint = hint_levels.mean(1, keepdim=True)
        score = (self.mix[None] @ costs.flatten(3)).float().view_as(costs[:, :, 0])
        pooled = smoothed(score)
        score, pooled = (each.split(_SWEEPS, 1) for each in (score, pooled))
        chances = [(4 * each).softmax(1) for each in pooled]
        peak, mass = self._peak(chances[0])
        planes = [
            costs.flatten(1, 2),
            4 * chances[0],
            2 * chances[1],
            _normalised(matches.image),
            (5 * (hint_levels - hint)).clamp(-2, 2),
            hints[:, :, 1:].flatten(1, 2),
            matches.rays.float(),
            *(hint, peak, mass, (5 * (peak - hint)).tanh(), (2 * hint).sin(), (2 * hint).cos()),
        ]
        outputs = self.head(self.body(self.stem(torch.cat(planes, 1))))
        wide, narrow, gates, around, pixels = outputs.split(_OUTPUTS, 1)
        gate = gates.split(1, 1)

        near_hint = 1 / (1 + ((self.wide - hint) / 0.2).square())
        wide = wide + (1 + gate[0]) * score[0] + (2 + gate[1]) * pooled[0] + 2 * gate[2] * near_hint
        narrow = narrow + (2 + gate[3]) * score[1] + (2 + gate[4]) * pooled[1]
        refined = hint + (narrow.softmax(1) * self.narrow).sum(1, keepdim=True)
        level = (
            torch.lerp(self._peak(wide.softmax(1))[0], refined, (2 * gate[5]).sigmoid())
            + 0.1 * gate[6]
        )

        # Each of a patch's four pixels draws on the nine patches around, and so can follow an edge.
        nine = F.unfold(F.pad(level, (1, 1, 1, 1), mode="replicate"), 3).view(
            -1, 1, 9, *level.shape[2:]
        )
        levels = ((around.unflatten(1, (4, 9)) + self.bilinear).softmax(2) * nine).sum(2)
        trust, nudge, confidence, sky = pixels.unflatten(1, (4, 4)).unbind(1)
        trust = (2 * trust + 5 * hints[:, :, 2] - 2).sigmoid()
        levels = torch.lerp(levels, hint_levels, trust) + 0.05 * nudge
        whole = join_pixels(torch.stack([levels, confidence - 1, sky - 3], 2))
        return Depth(whole[:, 0], whole[:, 1], whole[:, 2], wide, refined[:, 0])

    def _peak(self, chances: Float[Tensor, "view depth row column"]) -> tuple[Tensor, Tensor]:
        """The mean level near the likeliest one, and the chance that lies there."""
        likeliest = self.wide.flatten()[chances.max(1, keepdim=True).indices]
        near = chances * ((self.wide - likeliest).abs() < 0.37)
        mass = near.sum(1, keepdim=True)
        return (near * self.wide).sum(1, keepdim=True) / mass, mass


def _normalised(images: Tensor) -> Float[Tensor, "view plane row column"]:
    planes = split_pixels(images.permute(0, 3, 1, 2), PATCH).float()
    colours = planes[:, :, :3] - planes[:, :, :3].mean((1, 3, 4), keepdim=True)
    colours = colours / (colours.abs().mean((1, 2, 3, 4), keepdim=True) * 2 + 10)
    return torch.cat([colours, planes[:, :, 3:] * (1 / 255) - 1], 2).flatten(1, 2)
