"""Which function translates which instructions."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass

from hipclaim_runner.devices.host.rewrite.assembly.registers import Registers
from hipclaim_runner.devices.host.rewrite.assembly.terms import Code

# It takes the block, the statement, and the groups of its pattern.
Translate = Callable[..., None]


@dataclass(frozen=True)
class Block:
    code: Code
    registers: Registers
    is_rdna: bool
    operations: Container[str]  # Those that the runtime has.


class Instructions:
    """Of one kind. The first pattern that matches a mnemonic has it."""

    def __init__(self) -> None:
        self.patterns: list[tuple[re.Pattern[str], Translate]] = []

    def __call__(self, pattern: str) -> Callable[[Translate], Translate]:
        def add(translate: Translate) -> Translate:
            self.patterns.append((re.compile(pattern), translate))
            return translate

        return add
