"""Triton wants a compiler of each back end. This one leaves every target to Triton's own."""

from triton.backends import compiler


class Compiler(compiler.BaseBackend):  # type: ignore[misc]
    @staticmethod
    def supports_target(target: object) -> bool:
        return False


Compiler.__abstractmethods__ = frozenset()  # It is never made.
