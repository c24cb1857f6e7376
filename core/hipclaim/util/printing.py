"""Making anyone's text fit to print or to store, and printing it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

import click

# A CI runner obeys `::` at the start of a line, after anything invisible, and `##[` anywhere.
_COMMAND = re.compile(r"^([^!-~\n]*):(?=[^!-~\n]*:)|(##(?:vso)?)\[", re.MULTILINE)


def printable(text: str, keep: str = "\n\t") -> str:
    """With an escape in place of each character that does not show, bar those to keep."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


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
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def aligned(rows: Sequence[Sequence[str]], numbers: int = 0) -> Iterator[str]:
    """A table, whose last `numbers` columns stand to the right. The first row has every column."""
    widths = [max(len(row[at]) for row in rows if at < len(row)) for at in range(len(rows[0]))]
    pads = [str.ljust] * (len(widths) - numbers) + [str.rjust] * numbers
    for row in rows:
        cells = zip(pads, row, widths, strict=False)
        yield "  ".join(pad(cell, width) for pad, cell, width in cells).rstrip()


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]


def say(lines: str | Iterable[str] = "", colour: str | None = None, *, err: bool = False) -> None:
    """Print one line, or several. No name within a line can start a line of its own."""
    for line in [lines] if isinstance(lines, str) else lines:
        text = encodable(harmless(printable(line, keep="")))
        if colour and on_terminal() and not os.environ.get("NO_COLOR"):
            text = click.style(text, fg=colour, bold=True)
        click.echo(text, err=err)


def on_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds / 1e-6:.4g} us"
