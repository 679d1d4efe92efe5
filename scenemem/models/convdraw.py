"""ConvDRAW: a recurrent latent-variable decoder, whose renders are samples."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.heads import ConvHead
from scenemem.models.config import PATCH, ConvDrawConfig
from scenemem.models.decoder import Condition, Decoded
from scenemem.models.pixels import Images
from scenemem.models.unet import zeroed

type Map = Float[Tensor, "view channel row column"]

_INPUT_WIDTH = 32
_MIN_STD = 1e-2  # Keeps the KL finite however sure the prior becomes.


class ConvGRU(nn.Module):
    def __init__(self, inputs: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(inputs + hidden, 2 * hidden, kernel, padding=kernel // 2)
        self.candidate = nn.Conv2d(inputs + hidden, hidden, kernel, padding=kernel // 2)

    def forward(self, state: Map, *inputs: Map) -> Map:
        reset, update = torch.sigmoid(self.gates(torch.cat([*inputs, state], 1))).chunk(2, 1)
        candidate = torch.tanh(self.candidate(torch.cat([*inputs, reset * state], 1)))
        return state + update * (candidate - state)


class ConvDraw(nn.Module):
    """All steps share one core. Given the target, latents come from the posterior."""

    def __init__(self, config: ConvDrawConfig, channels: int, summary: int) -> None:
        super().__init__()
        self.config = config
        hidden, latent, kernel = config.hidden, config.latent, config.kernel
        self.condition = nn.Conv2d(channels, _INPUT_WIDTH, 1)
        self.summary = nn.Linear(summary, _INPUT_WIDTH) if summary else None
        self.target = nn.Conv2d(3, _INPUT_WIDTH, PATCH, PATCH)
        self.inference = ConvGRU(2 * _INPUT_WIDTH + hidden, hidden, kernel)
        self.generation = ConvGRU(_INPUT_WIDTH + latent, hidden, kernel)
        self.prior_head = zeroed(ConvHead(hidden, 2 * latent, kernel, padding=kernel // 2))
        self.posterior_head = zeroed(ConvHead(hidden, 2 * latent, kernel, padding=kernel // 2))
        self.canvas_head = ConvHead(hidden, 3 * PATCH**2, 3, padding=1)

    def forward(
        self,
        condition: Condition,
        target: Images | None = None,
        generator: torch.Generator | None = None,
    ) -> Decoded:
        given = self.condition(condition.features)
        if self.summary is not None:
            given = given + self.summary(condition.summary)[..., None, None]
        seen = None if target is None else self.target(target)
        blank = torch.zeros_like(given[:, :1]).expand(-1, self.config.hidden, -1, -1)
        drawn = inferred = drawings = blank
        kl = torch.zeros(len(given), device=given.device)
        for _ in range(self.config.steps):
            mean, std = prior_mean, prior_std = _gaussian(self.prior_head(drawn))
            if seen is not None:
                inferred = self.inference(inferred, seen, given, drawn)
                mean, std = _gaussian(self.posterior_head(inferred))
                ratio, gap = (std / prior_std).square(), (mean - prior_mean) / prior_std
                kl = kl + (ratio + gap.square() - 1 - ratio.log()).sum((1, 2, 3)) / 2
            noise = torch.randn(mean.shape, generator=generator, device=mean.device)
            drawn = self.generation(drawn, given, mean + std * noise)
            drawings = drawings + drawn
        images = F.pixel_shuffle(self.canvas_head(drawings), PATCH).float()
        return Decoded(images, None if target is None else kl)


def _gaussian(parameters: Map) -> tuple[Map, Map]:
    mean, spread = parameters.float().chunk(2, 1)
    return mean, F.softplus(spread) + _MIN_STD
