"""Prints lines to a terminal. Names come from the input, so they never count as markup or control codes."""

from rich.console import Console
from rich.text import Text


def plain(text: str, style: str = "") -> Text:
    """With each character that doesn't print spelled out."""
    return Text("".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text), style)


def print_line(console: Console, text: str, style: str = "") -> None:
    """The terminal wraps it, so that a command can be copied and a log searched."""
    console.print(plain(text, style), soft_wrap=True)


def print_heading(console: Console, subject: str, rest: str) -> None:
    console.print(plain(subject, "bold") + plain(rest, "not bold"), soft_wrap=True)
