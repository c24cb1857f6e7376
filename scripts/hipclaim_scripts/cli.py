"""The `hipclaim` command, which finds its subcommands in `commands/`."""

import errno
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import click

from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import harmless
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts import commands

EXAMPLES = {
    "add": [
        "hipclaim add --op conv x=2x3x7x5 filters=4 window=3x2 stride=1,2 --dtype fp32,fp16",
        "hipclaim add --op relu --random 10 --strides packed,padded",
        "hipclaim add --from-log miopen.log --dry-run",
        "hipclaim add --from-trace trace.json.gz",
        "hipclaim add --from-graph bug.json --inputs bug.npz",
    ],
    "bench": [
        "hipclaim bench --filter '*Lrn*' --save before.json",
        "hipclaim bench --filter '*Lrn*' --baseline-run before.json",
        "hipclaim bench --engine after.py --baseline-engine before.py",
        "hipclaim bench --filter '*ConvolutionFwd*' --baseline-solver naive",
    ],
    "compile": [
        "hipclaim compile src/*.hip -I include",
        "hipclaim compile -p build/compile_commands.json --arch gfx942 --arch gfx1201",
    ],
    "covers": [
        "hipclaim covers trace.json.gz",
        "hipclaim covers miopen.log --engine HIP_ENGINE --arch gfx942 --json",
        "hipclaim covers trace.json.gz --run --leave-out 'aten::embedding*'",
    ],
    "devices": ["hipclaim devices", "hipclaim devices --self-test --device host"],
    "diff": ["hipclaim diff HEAD", "hipclaim diff origin/main --fail-on-loss"],
    "harvest": ["hipclaim harvest lane.jsonl", "hipclaim harvest reports --min-runs 2 --write"],
    "hipcc": [
        "hipclaim hipcc --offload-arch=gfx1100 test.hip -o test",
        "hipclaim hipcc -shared -fPIC kernels.hip engine.cpp -o libfoo.so",
    ],
    "include-dir": [
        'hipcc -shared -fPIC -I"$(hipclaim include-dir)" engine.cpp -o libfoo.so',
        "hipclaim include-dir",
    ],
    "init": ["hipclaim init my-kernels", "hipclaim init tests/kernels"],
    "merge-driver": ["hipclaim merge-driver --install"],
    "render": ["hipclaim render", "hipclaim render --html matrix.html --reports lane.jsonl"],
    "retract": ["hipclaim retract --from lane.jsonl", "hipclaim retract --stale --write"],
    "run": [
        "hipclaim run --report lane.jsonl",
        "hipclaim run --starter --arch host-wave32 --filter '*Resample*'",
        "hipclaim run --engine engine.py --device offline --arch gfx942",
    ],
    "setup": ["hipclaim setup", "hipclaim setup --download"],
    "shrink": ["hipclaim shrink quick_Pointwise_Unary.abs_3x5x37_fp32_ncw --output ."],
    "solvers": [
        "hipclaim solvers",
        "hipclaim solvers explain quick_ConvolutionFwd_Memory.1x1x7x7_k1_f1x1_fp32_nhwc",
        "hipclaim solvers retire fft",
    ],
    "tune": ["hipclaim tune --filter '*Convolution*' --store tuning.jsonl"],
    "verify": ["hipclaim verify", "hipclaim verify --suite tests/kernels --fix"],
}
FIRST_STEPS = ["hipclaim init my-kernels", "hipclaim run --suite my-kernels"]


def epilog(examples: list[str]) -> str:
    # click wraps no paragraph that starts with \b.
    return "\n  ".join(["\b\nExamples:", *examples])


class CouldNotWork(click.ClickException):
    exit_code = 2

    def show(self, file: IO[Any] | None = None) -> None:
        with suppress(OSError):
            super().show(file)
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the status to 120.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Commands(click.Group):
    """Imports only the command that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name.replace("_", "-") not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        if command.name in EXAMPLES:
            command.epilog = epilog(EXAMPLES[command.name])
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _open_closed_streams()
        # On Windows a pipe has a code page, which lacks most of what a name may hold.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        with _errors_as_messages():  # --help and --version print from here.
            return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if ctx.resilient_parsing:  # The shell is completing a word.
            return super().resolve_command(ctx, args)
        from hipclaim_scripts.options import defaults_for

        name, *arguments = args
        if not (command := self.get_command(ctx, name)):
            known = self.list_commands(ctx)
            meant = did_you_mean(name, known) or f"; there are {', '.join(known)}"
            ctx.fail(f"No such command {name!r}{meant}.")
        ctx.default_map = {name: defaults_for(command, arguments, ctx)}
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # A suite is millions of objects, and few of them are garbage.
        with _errors_as_messages():
            return super().invoke(ctx)


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    try:
        yield
    except HipclaimError as error:
        raise CouldNotWork(harmless(str(error))) from None  # It may quote a file or an engine.
    except OSError as error:
        raise CouldNotWork(_described(error)) from None


def _open_closed_streams() -> None:
    """After a shell's `>&-`, the next file to be opened would take what an engine prints."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = Path(os.devnull).open(mode, errors="replace")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _described(error: OSError) -> str:
    """Files that users name have errors of their own, so this is mostly about the output."""
    if isinstance(error, BrokenPipeError):
        return "the output was closed before the command had finished"
    if error.filename is None and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the output or a temporary file cannot be written: {error.strerror}"
    return str(error)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=epilog(FIRST_STEPS),
)
@click.version_option(package_name="hipclaim", message="hipclaim %(version)s")
def main() -> None:
    """Check which problems a GPU kernel library supports, and keep that true.

    Exit status: 0 if all is well, 1 if something was found wrong, 2 if the command could not do
    its job.
    """
