"""Making anyone's text fit to print or to store, and printing it."""

import os
import re
import sys

import click

# A CI runner obeys `::` at the start of a line, after anything invisible, and `##[` anywhere.
_COMMAND = re.compile(r"^([^!-~\n]*):(?=[^!-~\n]*:)|(##(?:vso)?)\[", re.MULTILINE)


def printable(text: str) -> str:
    """With an escape in place of whatever does not show, bar new lines and tabs."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def harmless(text: str) -> str:
    """Anyone's text, such that it can neither move the cursor nor command a CI runner."""
    return _COMMAND.sub(lambda match: rf"{match[0][:-1]}\x{ord(match[0][-1]):x}", printable(text))


def encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def storable(text: str) -> str:
    """File names and engines' messages may hold lone surrogates, which JSON does not."""
    return text.encode(errors="backslashreplace").decode()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]


def say(text: str = "", colour: str | None = None) -> None:
    text = encodable(harmless(text))
    if colour and on_terminal() and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour, bold=True)
    print(text, flush=True)


def on_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
