"""Layers that give a network's outputs."""

from torch import nn


class Head:
    """Marks an output layer. Its rows have meanings of their own, so Muon leaves it to AdamW."""


class ConvHead(nn.Conv2d, Head):
    pass


class LinearHead(nn.Linear, Head):
    pass
