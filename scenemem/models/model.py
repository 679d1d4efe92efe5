"""What every model is: it observes frames into a state, and predicts images from that state."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem import files, geometry
from scenemem.files import tensor_files
from scenemem.frames import Cameras, Frames
from scenemem.geometry import GroundPoses, Poses
from scenemem.memory.heads import Head
from scenemem.memory.protocols import Code, Rendered
from scenemem.memory.state import State
from scenemem.memory.tiles import to_float32
from scenemem.models.config import ModelConfig
from scenemem.models.pixels import Images, to_uint8
from scenemem.remember import Memory

_NARROWEST = 16  # A layer with fewer inputs or outputs has no directions to spare.


class Prediction(NamedTuple):
    images: Images
    kl: Float[Tensor, " view"] | None = None
    """Nats, when a latent-variable decoder reconstructed a target."""
    sketch: Float[Tensor, "view row column 3"] | None = None
    """Each patch's colour before any decoder, which training holds to the target's."""
    losses: Mapping[str, Tensor] = {}
    """Further terms of the loss, already weighted."""


class MemoryModel(nn.Module, ABC):
    """A model holds weights only. What it remembers of scenes is in a `State`, or a `Memory`."""

    eye_height: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.upright = geometry.upright(config.up)
        """From users' frame to the model's."""
        self.source: str | None = None
        """The shipped name or the file that it was loaded from."""
        self.register_buffer("eye_height", torch.tensor(0.5))

    def new_memory(
        self, batch: int | None = None, fade: float = 0.0, views: int | None = None
    ) -> Memory:
        """An empty memory of one scene, or of `batch` separate ones. `Memory` has the options."""
        return Memory(self, batch, fade, views)

    def load_memory(self, path: files.PathLike) -> Memory:
        """A memory that `Memory.save` stored, whose cells mean the same to this model."""
        return Memory.load(self, path)

    @abstractmethod
    def new_state(self, scenes: int = 1, fade: float = 0.0, views: int | None = None) -> State: ...

    @abstractmethod
    def observe(self, state: Any, frames: Frames) -> None: ...

    @abstractmethod
    def predict(
        self, state: Any, cameras: Cameras, generator: torch.Generator | None = None
    ) -> Prediction: ...

    @abstractmethod
    def code(self, state: Any, cameras: Cameras) -> Code:
        """Fixed-size features for an agent."""

    @abstractmethod
    def meaning(self) -> tuple[list[Tensor], list[float]]:
        """The weights and the settings that decide what a state's values mean."""

    def reconstruct(
        self, state: Any, target: Frames, generator: torch.Generator | None = None
    ) -> Prediction:
        """`predict` for training, which may look at the images that it should give."""
        return self.predict(state, target.cameras, generator)

    def render(self, state: Any, cameras: Cameras, generator: Any = None) -> Rendered:
        return to_uint8(self.predict(state, cameras, generator).images)

    def stand(self, state: Any, ground: GroundPoses, scenes: Int[np.ndarray, " view"]) -> Poses:
        """The cameras meant by x, y and yaw."""
        return geometry.ground_to_matrix(ground, self.eye_height.item())

    def check_size(self, size: tuple[int, int]) -> None:
        """Raise ValueError unless it takes images of this height and width."""

    def check_cameras(self, cameras: Cameras) -> None:
        if cameras.size is not None:
            self.check_size(cameras.size)

    def check_frames(self, frames: Frames) -> None:
        self.check_cameras(frames.cameras)

    def calibrate(self, sample: Frames) -> None:
        """Note what the training data is like."""

    def tie_gradients(self) -> None:
        """Called before each optimiser step, by a model whose weights must stay symmetric."""

    def measures(self) -> dict[str, float]:
        """Learned numbers worth logging."""
        return {}

    def hidden_weights(self) -> Iterator[nn.Parameter]:
        """Wide matrices and kernels between hidden layers: those whose updates Muon equalises."""
        for module in self.modules():
            if not isinstance(module, Head):
                for weight in module.parameters(recurse=False):
                    if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _NARROWEST:
                        yield weight

    def digest(self) -> str:
        """A fingerprint of all the weights."""
        return tensor_files.digest(self.state_dict())

    def identity(self) -> str:
        """A fingerprint of `meaning`, which ties memories and agents to the model.

        It survives renamed modules, and changes to the parts that only draw.
        """
        tensors, settings = self.meaning()
        parts = sorted(tensor_files.digest({"": tensor}) for tensor in tensors)
        numbers = np.array(settings, np.float64) + 0.0
        return hashlib.sha256("".join(parts).encode() + numbers.tobytes()).hexdigest()[:20]

    def is_identified_by(self, text: str) -> bool:
        """Files of format version 1 hold the digest of all that a model then had."""
        older = {n: t for n, t in self.state_dict().items() if not n.startswith("recall.")}
        return text == self.identity() or text == tensor_files.digest(older)

    def train(self, mode: bool = True) -> Self:
        """A frozen model stays in evaluation mode, whatever module holds it."""
        return super().train(mode and any(weight.requires_grad for weight in self.parameters()))

    @property
    def device(self) -> torch.device:
        return self.eye_height.device

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return to_float32(array, self.device)
