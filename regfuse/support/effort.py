"""How many candidates a search may compile. It stands here so that hosts can check it without the search."""

from typing import Literal, get_args

from regfuse.support.errors import InputError

EffortName = Literal["low", "normal", "high"]


def check_effort(effort: str) -> None:
    if effort not in get_args(EffortName):
        raise InputError(f"unknown effort '{effort}'", f"Choose one of {', '.join(get_args(EffortName))}.")
