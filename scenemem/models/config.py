"""Sizes of the scene models, and the named presets. Nothing here imports torch."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from tyro.conf import Suppress

from scenemem.config import require_positive, require_within
from scenemem.frames import MAX_SIDE
from scenemem.memory.lattice import Lattice
from scenemem.memory.routing_config import MAX_WIDTH, RoutingConfig

PATCH = 4
"""Image pixels along one side of a feature map's pixel."""
MAX_WEIGHTS = 200_000_000


@dataclass(frozen=True)
class UNetConfig:
    widths: tuple[int, ...]
    """Channels at each level; each level halves the resolution."""
    blocks: tuple[int, ...]
    """Residual blocks at each level."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.widths) == len(self.blocks) <= 4:
            raise ValueError("a U-Net needs one to four levels, with widths and blocks for each")
        require_within(self, 1, MAX_WIDTH, "widths")
        require_within(self, 0, 32, "blocks")
        levels = zip(self.widths, self.blocks, strict=True)
        if sum(18 * width**2 * count for width, count in levels) > MAX_WEIGHTS:
            raise ValueError(f"a U-Net can have {MAX_WEIGHTS:,} weights; narrow it")


@dataclass(frozen=True)
class RayConfig:
    """The ray controller of `smn`."""

    fill: UNetConfig = UNetConfig((32, 48, 64), (2, 3, 2))
    """The top-down network that fills in what was not seen."""
    field_channels: int = 16
    """Density and features that rays sample."""
    samples: int = 24
    """Samples along a ray of full reach."""
    initial_fov: float = 70.0
    """Where the learned horizontal field of view starts, in degrees."""

    def __post_init__(self) -> None:
        require_within(self, 4, 256, "field_channels", "samples")
        require_within(self, 5, 170, "initial_fov")
        if any(width % 8 for width in self.fill.widths):
            raise ValueError("fill widths must be multiples of 8, the symmetries of a square")


@dataclass(frozen=True)
class RecallConfig:
    """The networks that draw from kept views."""

    views: int = 10
    """Kept views that a render draws on."""
    layers: int = 6
    """The best of those for each pixel, which the networks see."""
    steps: int = 17
    """Depths tried around the first guess."""
    span: float = 0.4
    """How far these go each way, in log depth."""
    base_weight: float = 0.01
    """Before any learning, that of the image from elsewhere beside a perfect view's 1."""
    focus: UNetConfig = UNetConfig((64, 80, 96), (2, 1, 1))
    blend: UNetConfig = UNetConfig((32, 48, 64), (1, 1, 1))

    def __post_init__(self) -> None:
        require_within(self, 1, 64, "views", "layers", "steps")
        require_within(self, 0, 2, "span")
        require_positive(self, "base_weight")


@dataclass(frozen=True)
class ConvDrawConfig:
    steps: int = 3
    hidden: int = 32
    latent: int = 8
    kernel: Literal[3, 5] = 3
    pixel_std: tuple[float, float] = (2.0, 0.7)
    """Of the pixel likelihood, on 0..1: at the start of training and at its end."""
    annealing: float = 1.0
    """The share of training over which it moves from one to the other."""

    def __post_init__(self) -> None:
        require_within(self, 1, 1024, "steps", "hidden", "latent")
        require_within(self, 1e-3, 100, "pixel_std")
        require_within(self, 1e-3, 1, "annealing")


@dataclass(frozen=True)
class TeachingConfig:
    """What a model that learns from images and poses is shown, and is scored on."""

    turned: bool = False
    """Turn each scene about the data's centre. The SMN models' are always turned, and shifted."""
    near_queries: float = 0.0
    """The share of training over which queries go from those nearest the context to any."""
    sketch_weight: float = 0.5
    """Of the loss that holds the first three channels of the decoder's input to the target."""

    def __post_init__(self) -> None:
        require_within(self, 0, 1, "near_queries")
        require_within(self, 0, 100, "sketch_weight")


@dataclass(frozen=True)
class ModelConfig:
    kind: str = "smn"
    """smn, smn-any, smn-attention, strgqn, gqn, gqn-nearest, or one from `register_model`."""
    image_size: tuple[int, int] = (64, 64)
    """Height and width; training takes them from the data."""
    channels: int = 16
    """Values in a cell."""
    encoder: UNetConfig = UNetConfig((24, 40, 48), (1, 1, 1))
    decoder: Literal["direct", "convdraw"] = "direct"
    """direct gives the expected image; convdraw draws samples."""
    direct: UNetConfig = UNetConfig((24, 32, 48), (2, 1, 1))
    convdraw: ConvDrawConfig = ConvDrawConfig()
    lattice: Annotated[Lattice, Suppress] = field(default_factory=Lattice)
    """A preset's is for mazes with walls 1 high; training fits it to the data."""
    up: Annotated[tuple[float, float, float], Suppress] = (0.0, 0.0, 1.0)
    """The direction that is up in users' poses; training finds it."""
    ray: RayConfig = RayConfig()
    recall: RecallConfig | None = None
    """smn and smn-any: keep views, and take each render's detail from them."""
    parallax: UNetConfig = UNetConfig((64, 96, 128), (2, 2, 2))
    """smn-any: the network that measures depth."""
    routing: RoutingConfig = RoutingConfig()
    tower: UNetConfig = UNetConfig((32, 48, 64), (0, 1, 1))
    """GQN: the part of the encoder that also sees the pose."""
    tower_kind: Literal["convolutions", "columns"] = "convolutions"
    """GQN: the paper's tower, sized by `tower`; or attention among a view's columns."""
    nearest: int = 5
    """gqn-nearest: how many stored views a query uses."""
    teaching: TeachingConfig = TeachingConfig()

    def __post_init__(self) -> None:
        require_positive(self, "nearest")
        require_within(self, 12, 1024, "channels")
        if not 0 < sum(abs(part) for part in self.up) < float("inf"):
            raise ValueError(f"up must be a direction, not {self.up}")
        if not all(0 < side <= MAX_SIDE and side % (4 * PATCH) == 0 for side in self.image_size):
            raise ValueError(
                f"image sides must be multiples of 16 up to {MAX_SIDE}, not {self.image_size}"
            )

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return *self.image_size, 3

    @property
    def map_size(self) -> tuple[int, int]:
        return self.image_size[0] // PATCH, self.image_size[1] // PATCH


_PAPER = ModelConfig(
    channels=32,
    encoder=UNetConfig((64,), (3,)),
    decoder="convdraw",
    # MSE + 0.001 KL, with the KL in nats an image, is the ELBO at this standard deviation.
    convdraw=ConvDrawConfig(steps=6, hidden=128, latent=32, kernel=5, pixel_std=(2.48, 2.48)),
    routing=RoutingConfig(2000, (256, 256), 128, 32, sharpness=1.0, pose_width=512),
)

_AIMED, _NEAR_FIRST = RoutingConfig(aim=20.0), TeachingConfig(near_queries=0.7)

PRESETS = {
    "smn": ModelConfig(recall=RecallConfig()),
    "smn-any": ModelConfig(
        "smn-any",
        recall=RecallConfig(
            views=8,
            layers=4,
            steps=5,
            span=0.1,
            base_weight=0.001,
            focus=UNetConfig((48, 64), (1, 1)),
            blend=UNetConfig((32, 48, 64, 96), (1, 1, 2, 2)),
        ),
    ),
    "smn-attention": ModelConfig(
        "smn-attention", lattice=Lattice(reach=4.0), routing=_AIMED, teaching=_NEAR_FIRST
    ),
    "strgqn": ModelConfig(
        "strgqn", routing=replace(_AIMED, pose_input="matrix"), teaching=_NEAR_FIRST
    ),
    "gqn": ModelConfig("gqn", channels=32, teaching=_NEAR_FIRST),
    "gqn-nearest": ModelConfig(
        "gqn-nearest",
        channels=32,
        tower=UNetConfig((32, 48), (0, 1)),
        tower_kind="columns",
        teaching=_NEAR_FIRST,
    ),
    "smn-paper": replace(
        _PAPER,
        kind="smn-attention",
        # 16 keys a cubic unit, of which 1,810 lie within 3 of the camera.
        lattice=Lattice(floor=-2.5, top=3.5, reach=3.0),
        routing=replace(
            _PAPER.routing,
            cells=1810,
            key_widths=(512, 256, 256),
            keys_per_tile=384,
            ahead=0.0,
            height_scale=1.0,
        ),
    ),
    "strgqn-paper": replace(_PAPER, kind="strgqn"),
    "gqn-paper": replace(
        _PAPER,
        kind="gqn",
        channels=256,
        tower=UNetConfig((256,), (1,)),
        convdraw=replace(_PAPER.convdraw, pixel_std=(2.0, 0.7)),
    ),
}
