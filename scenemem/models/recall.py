"""Recall: the networks that draw a view from the colours of kept views."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.kept.compare import CUES, WEIGHT
from scenemem.kept.evidence import HINTS, Evidence
from scenemem.kept.fetch import Colours, fetch
from scenemem.kept.warps import FAR
from scenemem.models.config import RecallConfig
from scenemem.models.parallax import to_level
from scenemem.models.planes import FromPlanes, Planes, ToPlanes, join_pixels, smoothed, split_pixels
from scenemem.models.unet import UNet

_LIMITS = [(-3, 3), (0, 2), (-2, 2), (-2, 2), (0, 1), (-1.5, 1)]
_GAINS = [1, 4, 2, 6, 1, 12]  # Bring each cue's useful range to about 1.


def _bounded(nudge: Planes) -> Planes:
    """A change of level. Past a view's border nothing teaches it, and its exp() could overflow."""
    return (0.2 * nudge).clamp(-4, 4)


class Focused(NamedTuple):
    """At half size. A level is log(nearness + FAR)."""

    level: Float[Tensor, "query 1 row column"]
    shifts: Float[Tensor, "query layer 2 row column"]
    cost: Float[Tensor, "query 1 row column"]
    """How much the views differ at that level."""
    chances: Float[Tensor, "query step row column"]
    tried: Float[Tensor, "query step 3 row column"]
    """The views' mean colour at each step."""

    def expected_error(self, target: Float[Tensor, "query 3 height width"]) -> Float[Tensor, ""]:
        """Teaches depth from colour alone, also where it is too far off for a slope to."""
        errors = (self.tried - F.avg_pool2d(target, 2)[:, None]).abs().mean(2)
        return (self.chances * smoothed(errors)).sum(1).mean()


class Recalled(NamedTuple):
    """All but the images are at half size."""

    images: Float[Tensor, "query 3 height width"]
    """From 0 to 1."""
    level: Float[Tensor, "query row column"]
    confidence: Float[Tensor, "query row column"]
    """The logit of the level's being right."""
    shares: Float[Tensor, "query layer row column"]
    focused: Focused


class Focus(nn.Module):
    """Tries depths around the guess to see where the views agree, and shifts each view a little
    to make up for errors in its pose."""

    ladder: Tensor

    def __init__(self, config: RecallConfig) -> None:
        super().__init__()
        ladder = torch.linspace(-config.span, config.span, config.steps)
        self.register_buffer("ladder", ladder[:, None, None], persistent=False)
        inputs = config.steps + config.layers * (CUES + 3) + HINTS + 6
        self.stem = FromPlanes(4 * inputs, config.focus.widths[0])
        self.body = UNet(config.focus)
        self.sizes = [4 * (config.steps + 2), 2 * config.layers]
        self.head = ToPlanes(config.focus.widths[0], sum(self.sizes))

    def forward(self, evidence: Evidence, cues: Planes, prior: Planes, contrast: Tensor) -> Focused:
        level, middle = to_level(evidence.nearness.float())[:, None], len(self.ladder) // 2
        centres = level.new_full((len(self.ladder), 2), 0.5)
        tried = (level + self.ladder).exp() - FAR
        colours = fetch(evidence.images, evidence.warps.detach(), evidence.which, tried, centres)
        weights = (prior / 2).softmax(1)[:, :, None]
        mean = (colours * weights[:, :, :, None]).sum(1)
        apart = colours - mean[:, None]
        costs = (apart.abs().sum(3) * weights).sum(1) / contrast
        usual = costs.mean(1, keepdim=True) + 0.03
        relative = costs / usual - 1

        # Which way each layer lies from the mean, to first order.
        grey, off = (
            mean[:, middle].sum(1, keepdim=True) / contrast,
            apart[:, :, middle].sum(2) / contrast,
        )
        padded = F.pad(grey, (1, 1, 1, 1), mode="replicate")
        across, down = (
            padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2],
            padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1],
        )
        slip = 4 * off / (across.square() + down.square() + off.square() + 0.3)
        shown = (mean[:, middle] - evidence.base.mean((2, 3), keepdim=True)) / contrast
        planes = torch.cat(
            [
                2 * relative,
                0.5 * usual.log(),
                cues,
                off.clamp(-3, 3),
                slip * across,
                slip * down,
                shown,
            ],
            1,
        )
        outputs = self.head(self.body(self.stem(split_pixels(planes).flatten(1, 2))))
        pixels, shifts = outputs.split(self.sizes, 1)
        logits, gate, nudge = join_pixels(pixels.unflatten(1, (4, -1))).split(
            [len(self.ladder), 1, 1], 1
        )
        chances = (logits - (1 + gate) * smoothed(relative)).softmax(1)
        level = level + (chances * self.ladder).sum(1, keepdim=True) + _bounded(nudge)
        shifts = F.interpolate(0.5 * shifts, scale_factor=2, mode="bilinear").unflatten(1, (-1, 2))
        return Focused(
            level, shifts, (chances * costs).sum(1, keepdim=True).detach(), chances, mean
        )


class Recall(nn.Module):
    """After `Focus`, a U-Net mixes the layers and the base at each pixel, and corrects the mix."""

    corners: Tensor
    gains: Tensor
    limits: Tensor

    def __init__(self, config: RecallConfig) -> None:
        super().__init__()
        self.focus, layers = Focus(config), config.layers
        self.counts, self.base_prior = (config.views, layers), math.log(config.base_weight)
        corners = torch.tensor([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]])
        self.register_buffer("corners", corners, persistent=False)
        self.register_buffer("gains", torch.tensor(_GAINS).float()[:, None, None], persistent=False)
        self.register_buffer("limits", torch.tensor(_LIMITS).T[..., None, None], persistent=False)
        inputs = 12 * (layers + 2) + layers * (CUES + 1) + HINTS + 2 + 2
        self.stem = FromPlanes(inputs, config.blend.widths[0])
        self.body = UNet(config.blend)
        self.sizes = [4 * (layers + 1), 12, 1, 1, 1, 1]
        self.head = ToPlanes(config.blend.widths[0], sum(self.sizes))

    def forward(self, evidence: Evidence) -> Recalled:
        rows, columns = evidence.nearness.shape[1:]
        evidence = evidence._replace(base=evidence.base.float())
        average = evidence.base.detach().mean((2, 3), keepdim=True)
        contrast = 2 * (evidence.base.detach() - average).abs().mean((1, 2, 3), keepdim=True) + 0.04
        prior, cues = self._cues(evidence)
        focused = self.focus(evidence, cues, prior, contrast)
        level, shifts, cost = focused[:3]

        colours = self._fetch(evidence, level, shifts)
        base = split_pixels(F.interpolate(evidence.base, (2 * rows, 2 * columns), mode="bilinear"))
        colours = torch.cat([colours, base[:, None]], 1)
        prior = F.pad(prior, (0, 0, 0, 0, 0, 1), value=self.base_prior)[:, :, None]
        mean = (colours.detach() * prior.softmax(1)[:, :, :, None]).sum(1)
        apart = (colours.detach() - mean[:, None]).flatten(2, 3).mul_(2 / contrast[:, None])
        planes = [
            ((mean - average[:, None]) / contrast[:, None]).flatten(1, 2),
            apart.flatten(1, 2),
            (apart[:, :-1].abs().mean(2) / 2 + 0.02).log() * 0.5 + 1,
            cues,
            (cost + 0.03).log() * 0.5,
            4 * (level.detach() - to_level(evidence.nearness.float())[:, None]),
        ]
        outputs = self.head(self.body(self.stem(torch.cat(planes, 1))))
        logits, correction, sharpen, brighten, nudge, confidence = outputs.split(self.sizes, 1)
        shares = (2 * logits.unflatten(1, (-1, 4)) + prior).softmax(1)
        mixed = (colours * shares[:, :, :, None]).sum(1)
        correction = 0.3 * contrast[:, None] * correction.unflatten(1, (4, 3))
        images = join_pixels(mixed * (1 + 0.2 * brighten[:, None]) + correction)
        detail = (whole := join_pixels(mixed)) - smoothed(whole)
        images = images + F.interpolate(sharpen, scale_factor=2) * detail
        return Recalled(
            images,
            (level + _bounded(nudge))[:, 0],
            confidence[:, 0],
            shares[:, :-1].mean(2),
            focused,
        )

    def _cues(self, evidence: Evidence) -> tuple[Planes, Planes]:
        """Each layer's log weight; and all the cues and hints, on a scale of about 1."""
        given = evidence.cues.float()
        # Stored weights may be half precision, in which the least are lost.
        prior = (given[:, :, WEIGHT] + 1e-5).log()
        scaled = (given * self.gains).clamp(*self.limits)
        scaled[:, :, WEIGHT] = prior / 4 + 1
        level = to_level(evidence.nearness.float())[:, None]
        slope = (10 * (level - smoothed(level))).clamp(-2, 2)
        return prior, torch.cat([scaled.flatten(1, 2), evidence.hints.float(), level, slope], 1)

    def _fetch(self, evidence: Evidence, level: Planes, shifts: Tensor) -> Colours:
        """At full size. Depth slopes across each pair of pixels, but does not bridge an edge."""
        spread = split_pixels(F.interpolate(level, scale_factor=2, mode="bilinear"))[:, :, 0]
        nearness = (level + (spread - level).clamp(-0.04, 0.04)).exp() - FAR
        return fetch(
            evidence.images, evidence.warps, evidence.which, nearness, self.corners, shifts
        )
