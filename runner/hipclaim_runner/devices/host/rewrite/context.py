"""What the functions of a module share while they are rewritten."""

from collections.abc import Container, Mapping
from functools import cached_property

from hipclaim_runner.devices.host.rewrite.layout import Layout
from hipclaim_runner.devices.host.rewrite.operations import Operations
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.reader import Module
from hipclaim_runner.devices.host.rewrite.source_lines import SourceLines
from hipclaim_runner.devices.host.targets import CodeTarget

_OWN = frozenset(("internal", "private"))
_MERGED = frozenset(("weak", "weak_odr", "linkonce", "linkonce_odr", "available_externally"))


class Context:
    def __init__(
        self,
        module: Module,
        target: CodeTarget,
        kinds: Mapping[str, str],
        lacked_mnemonics: Container[str],
        is_relocatable: bool,
    ) -> None:
        """Relocatable code, as from `-fgpu-rdc`, may use that of other modules."""
        self.module, self.target, self.is_relocatable = module, target, is_relocatable
        self.lacked_mnemonics = lacked_mnemonics  # Those that the target does not have.
        self.output = Output()
        self.layout = Layout(module.types)
        self.lines = SourceLines(module.metadata)
        self.operations = Operations(kinds, self.output, self.layout)

    @cached_property
    def has_waits(self) -> bool:
        """Whether any of its code waits for the loads that assembly begins."""
        lines = (line for function in self.module.functions.values() for line in function.lines)
        return any("s_wait" in line.lower() or "@llvm.amdgcn.s.wait" in line for line in lines)

    def linkage(self, keywords: list[str]) -> str:
        """Of a definition."""
        if not self.is_relocatable or _OWN.intersection(keywords):
            return "internal"
        return "weak hidden" if _MERGED.intersection(keywords) else "hidden"
