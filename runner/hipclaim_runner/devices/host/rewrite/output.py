"""The module that is being written. Its text stays the GPU's until the end."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from hipclaim_runner.devices.host.rewrite.layout import BUFFER_RESOURCE
from hipclaim_runner.devices.host.rewrite.syntax import NAME, c_string

_PRELUDE = Path(__file__).with_name("prelude.ll")
_DATA = re.compile(r'( x i8\] c"[^"]*")')
# These let an optimiser assume that a kernel has no overflow, stray index or NaN.
_PROMISES = "nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign|fast|nnan|ninf|nsz|arcp|contract"
_FOR_CPU = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # The host's side has functions of the same names, and so has the C library.
        (r'@(?!llvm\.|hipclaim[._]|")', "@gpu."),
        (r'@"', '@"gpu.'),
        # Values and labels that have only numbers would have to stay in their order.
        (r"%(?=\d)", "%n$"),
        (r"\n(?=\d+:)", "\nn$"),
        (rf" (?:{_PROMISES}|afn|reassoc)(?= )", ""),
        (rf"ptr addrspace\({BUFFER_RESOURCE}\)", "i128"),
        (r" addrspace ?\(\d+\)", ""),
        (r" addrspacecast ", " bitcast "),
        (r" null(?![-\w.$])", " zeroinitializer"),  # This suits a buffer resource too.
    )
]


class Output:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._numbers = count()
        self._strings: dict[str | None, str] = {None: "null"}
        self._declared: set[str] = set()
        self._new_names: dict[str, str] = {}

    def add(self, *lines: str) -> None:
        self._parts.append("\n".join(lines))

    def declare(self, line: str) -> None:
        if line not in self._declared:
            self._declared.add(line)
            self.add(line)

    def rename(self, name: str, new_name: str) -> None:
        self._new_names[name] = new_name

    def fresh(self, stem: str = "%hipclaim") -> str:
        return f"{stem}.{next(self._numbers)}"

    def string(self, text: str | None) -> str:
        if text not in self._strings:
            name = self._strings[text] = self.fresh("@hipclaim.text")
            self.add(f"{name} = private unnamed_addr constant {c_string(text or '')}")
        return self._strings[text]

    def array(self, name: str, type_: str, items: Sequence[str]) -> str:
        listed = ", ".join(f"{type_} {item}" for item in items)
        self.add(f"{name} = private constant [{len(items)} x {type_}] [{listed}], align 8")
        return name

    def text(self) -> str:
        pieces = _DATA.split("\n".join(self._parts))
        code = "\0".join(pieces[::2])
        if self._new_names:
            code = re.sub(f"@{NAME}", lambda name: self._new_names.get(name[0], name[0]), code)
        for pattern, replacement in _FOR_CPU:
            code = pattern.sub(replacement, code)
        pieces[::2] = code.split("\0")
        return "".join([_PRELUDE.read_text(), *pieces, "\n"])
