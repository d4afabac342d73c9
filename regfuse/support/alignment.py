"""Aligns sizes and offsets."""


def round_up(number: int, step: int) -> int:
    """The least multiple of `step` that is not below `number`."""
    return number + -number % step
