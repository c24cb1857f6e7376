"""GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from hipclaim.util.printing import printable

_PLAIN = re.compile(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*")
_SAFE_AS_CODE = re.compile(r"[\w:./^+-]+( [\w:./^+-]+)*")


def literal(name: str) -> str:
    """A name from a bundle or a sidecar, as text in a heading or a cell, whatever it holds."""
    if _PLAIN.fullmatch(name):
        return name
    if _SAFE_AS_CODE.fullmatch(name):
        return f"`{name}`"
    entities = "".join(c if c.isalnum() else f"&#{ord(c)};" for c in printable(name, keep=""))
    return f"<code>{entities}</code>"


def link(text: str, heading: str) -> str:
    """To a heading of this page that has only letters, digits and spaces."""
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], centred: int = 0) -> str:
    """The last `centred` columns are centred."""
    rule = ["---"] * (len(header) - centred) + [":-:"] * centred
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
