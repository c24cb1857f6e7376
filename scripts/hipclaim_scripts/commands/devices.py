"""`hipclaim devices`: what can run kernels here, and why the rest cannot."""

from contextlib import ExitStack

import click

from hipclaim.claims.report import names_stand_in
from hipclaim.util.printing import say
from hipclaim_runner.devices import KINDS, OFFLINE
from hipclaim_runner.devices.compile.rocm import find_rocm
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_scripts.lane_options import arch_option, device_option, starter_suite

# Every release of ROCm that hip-python works with can compile for it.
_TRIAL_TARGET = "gfx90a"


@click.command("devices")
@click.option(
    "--self-test",
    is_flag=True,
    help="Test one device's launches, guards and references. Exit 1 if any fails.",
)
@device_option
@arch_option
@click.pass_context
def command(ctx: click.Context, self_test: bool, device: str, arch: str | None) -> None:
    """Show which devices open here, and why the others do not."""
    if self_test:
        from hipclaim_runner.self_test.report import run_self_test

        ctx.exit(run_self_test(device, arch, starter_suite()))
    if device != "auto" or arch:
        raise click.UsageError("--device and --arch go with --self-test")
    _list_devices()


def _emulation() -> str:
    from hipclaim_runner.devices.host.toolchain.tools import find_tools

    try:
        find_tools()
    except DeviceUnavailable as error:
        return f"emulates no GPU: {error}"
    return "emulates gfx942 and other AMD targets: --device host --arch gfx942"


def _list_devices() -> None:
    from hipclaim_runner.worker import Spec, Worker

    opened = []
    with ExitStack() as stack:
        # Each in a process of its own, since a broken driver may crash the one that loads it.
        specs = [*(Spec(None, kind) for kind in KINDS), Spec(None, OFFLINE, _TRIAL_TARGET)]
        workers = {spec.device: stack.enter_context(Worker(spec)) for spec in specs}
        for kind, worker in workers.items():
            try:
                found = worker.open()
            except DeviceUnavailable as error:
                say(f"{kind}: unavailable", "yellow")
                details = str(error.__cause__ or error).splitlines()
            else:
                if kind == OFFLINE:
                    say(f"{kind}: compiles for the AMD target in --arch, and runs nothing", "green")
                    what = f"ROCm: {find_rocm() or 'found by hip-python'}"
                else:
                    if not names_stand_in(found.weakened):
                        opened.append(kind)
                    say(f"{kind}: {found.arch}", "green")
                    what = (
                        f"{found.device}, {found.memory_bytes / 2**30:.1f} GiB, "
                        f"wavefronts of {found.target.wave_size}, {found.target.platform}"
                    )
                details = [
                    what,
                    *(f"{name}: {version}" for name, version in found.versions.items()),
                    *(f"weakened: {cause}" for cause in found.weakened),
                    *([_emulation()] if kind == "host" else []),
                ]
            for line in details:
                say(f"  {line}")
    if not opened:
        raise DeviceUnavailable("no device that runs kernels opens")
    say(f"--device auto takes {opened[0]}.")
