"""How a lane was asked for, and the commands that take one of its cases in the same way."""

import shlex
from collections.abc import Iterator

from msgspec import Struct

# Those that change a result. No other is stored, nor taken from a report: it may be a secret, or
# make a shell run something.
VARIABLES = (
    "HIPCLAIM_ARCH",
    "HIPCLAIM_COMPUTE_UNITS",
    "HIPCLAIM_DISABLE_SOLVERS",
    "HIPCLAIM_GPUS",
    "HIPCLAIM_GPU_BYTES",
    "HIPCLAIM_IGNORE",
    "HIPCLAIM_ONLY_SOLVER",
    "HSA_OVERRIDE_GFX_VERSION",
)


class Invocation(Struct, frozen=True, omit_defaults=True):
    """All that has a bearing on a case's result. A field is the flag of its name, if it has one."""

    engine: str
    device: str | None = None
    arch: str | None = None
    platform: str | None = None
    config: str | None = None
    reference: str | None = None
    seed: int | None = None
    solver: str | None = None
    store: str | None = None
    fills: tuple[str, ...] = ()
    timeout: float | None = None
    knobs: dict[str, str] = {}
    ops: tuple[str, ...] = ()
    suite: str | None = None
    starter: bool = False
    tier: str | None = None
    categories: str | None = None
    environment: dict[str, str] = {}
    folder: str = "."  # Where the paths start, from the top of the checkout.

    def run_command(self, test: str) -> str:
        """A test's name has only letters, digits, `_` and `.`, so as a filter it matches itself."""
        before, after = self.around_test()
        return before + shlex.quote(test) + after

    def around_test(self) -> tuple[str, str]:
        """What `run_command` has before a test's name, and after it."""
        suite = ["--starter"] if self.starter else _flags(suite=self.suite)
        selection = [*suite, *_flags(tier=self.tier, categories=self.categories), "--filter"]
        return f"{self._line('run', *selection)} ", f" {shlex.join(self._shaping_words())}"

    def shrink_command(self, test: str) -> str:
        return self._line("shrink", test, *_flags(suite=self.suite), *self._shaping_words())

    def _line(self, *words: str) -> str:
        given = (name for name in VARIABLES if name in self.environment)
        settings = (f"{name}={shlex.quote(self.environment[name])} " for name in given)
        return "".join(settings) + shlex.join(["hipclaim", *words])

    def _shaping_words(self) -> Iterator[str]:
        yield from _flags(
            engine=self.engine,
            device=self.device,
            arch=self.arch,
            platform=self.platform,
            config=self.config,
            reference=self.reference,
            seed=self.seed,
            solver=self.solver,
            store=self.store,
            fills=",".join(self.fills) or None,
            timeout=None if self.timeout is None else f"{self.timeout:g}",
        )
        for name, value in self.knobs.items():
            yield from ("--knob", f"{name}={value}")
        for file in self.ops:
            yield from ("--ops", file)


def _flags(**values: object) -> list[str]:
    given = ((name, value) for name, value in values.items() if value is not None)
    return [word for name, value in given for word in (f"--{name}", str(value))]
