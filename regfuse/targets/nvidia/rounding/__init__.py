"""Pins float contraction to that of the user's own build, so that no later rewrite can change a result."""

from regfuse.targets.nvidia.rounding.pinning import Pinned, pin_roundings
from regfuse.targets.nvidia.rounding.ptx.float_ops import has_contractible

__all__ = ["Pinned", "has_contractible", "pin_roundings"]
