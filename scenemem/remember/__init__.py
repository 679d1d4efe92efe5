"""The memory that users hold: NumPy arrays or tensors in, the same kind out."""

from scenemem.remember.memory import Memory

__all__ = ["Memory"]
