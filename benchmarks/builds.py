"""Build every HIP source that ships, in each variant that the suite's cases need. Needs no GPU."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import NoReturn

import click

import hipclaim_engines
import hipclaim_reference
import hipclaim_runner
import hipclaim_scripts
from hipclaim.claims.report import KernelUse
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.engine.device import Buffer, Target
from hipclaim.graph.graph import Graph
from hipclaim.util.errors import Declined
from hipclaim_engines.hip import Engine
from hipclaim_engines.hip.launch import INCLUDE as ENGINE_INCLUDE
from hipclaim_reference.gpu.structures import INCLUDE as REFERENCE_INCLUDE
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.compile.hiprtc import Hiprtc, kernel_notes, kernel_use
from hipclaim_runner.devices.compile.nvrtc import Nvrtc
from hipclaim_runner.devices.compile.rocm import rocm_variables
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable
from hipclaim_runner.worker import Spec, Worker
from hipclaim_scripts.lane_options import starter_suite

ALL_TARGETS = (*(name for name in ARCHITECTURES if name.startswith("gfx")), "sm_90")
SPILLS = ("Spill VGPRs", "Spill SGPRs")
COLUMNS = ("Target", "Compiler", "Files", "Variants", "Failed", "Kernels", *SPILLS)

# Each variant of a source, with the kernels that are asked of it.
Variants = dict[Source, set[str]]


@dataclass
class Order:
    """A module that notes which kernels are asked of it."""

    names: set[str]

    def kernel(self, name: str) -> "Order":
        self.names.add(name)
        return self

    def launch(self, *args: object, **more: object) -> NoReturn:
        raise RuntimeError("a kernel was launched while its plan was being built")

    launch_threads = launch


@dataclass
class OrderBook:
    """A device that notes what it is asked to compile."""

    target: Target
    kind: str = OFFLINE
    stream: int = 0
    variants: Variants = field(default_factory=dict)

    def compile(
        self,
        source: Path | str,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[Path | str] = (),
        options: Sequence[str] = (),
    ) -> Order:
        variant = Source.of(source, defines, include_dirs, options)
        return Order(self.variants.setdefault(variant, set()))

    def copy(self, target: Buffer, source: object) -> None: ...

    def fill(self, target: Buffer, byte: int = 0) -> None: ...


@dataclass
class Built:
    kernels: int = 0
    uses: list[KernelUse] = field(default_factory=list)  # NVRTC's code does not tell them.
    error: str = ""


def shipped_files() -> Iterator[Source]:
    for package, include in (
        (hipclaim_engines, ENGINE_INCLUDE),
        (hipclaim_reference, REFERENCE_INCLUDE),
        (hipclaim_runner, REFERENCE_INCLUDE),
        (hipclaim_scripts, ENGINE_INCLUDE),
    ):
        for path in sorted(Path(package.__path__[0]).rglob("*.hip")):
            yield Source.of(path, include_dirs=[include])


def uses_matrix_cores(source: Source) -> bool:
    return any(Path(name).name == "tile_product.hpp" for name in source.files())


def variants_for(target: Target, graphs: Sequence[Graph]) -> Variants:
    """What the engine's plans ask for, with each solver, and every other file as it stands.

    Kernels on matrix cores come with every set of parameters, and others with their defaults.
    """
    engine, book, tuned = Engine(), OrderBook(target), OrderBook(target)
    for graph in graphs:
        try:
            engine.check(graph, target)
        except Declined:
            continue
        engine.build(graph, book)
        for solver in (s.solver for s in engine.standings(graph, target) if not s.reason):
            engine.build(graph, book, solver.name)
            for parameters in solver.all_parameters(graph, target) if solver.tunable else ():
                solver.build(graph, tuned, parameters)
    for variant in filter(uses_matrix_cores, tuned.variants):
        book.variants.setdefault(variant, set()).update(tuned.variants[variant])
    asked = {variant.origin for variant in book.variants}
    return book.variants | {file: set() for file in shipped_files() if file.origin not in asked}


def build(arch: str, source: Source, names: set[str]) -> Built:
    compiler = Nvrtc(arch) if arch.startswith("sm_") else Hiprtc(arch)
    try:
        program = compiler.compile(source, sorted(name for name in names if "<" in name))
    except CompileError as error:
        return Built(error=str(error))
    if missing := sorted(name for name in names if not program.symbol(name)):
        return Built(error=f"it has no kernel {', '.join(missing)}")
    notes = kernel_notes(program.code).values() if isinstance(compiler, Hiprtc) else ()
    uses = [kernel_use(*pair) for pair in zip(program.plain_names(), notes, strict=False)]
    if uses_matrix_cores(source) and any(use.spilled_vgprs for use in uses):
        return Built(len(program.kernels), uses, "a kernel on matrix cores must not spill")
    return Built(len(program.kernels), uses)


def opened(arch: str) -> tuple[Target, str]:
    """The target, and its compiler's version."""
    if arch.startswith("sm_") and arch in ARCHITECTURES:
        return ARCHITECTURES[arch].target("linux"), Nvrtc(arch).version
    with Worker(Spec(None, OFFLINE, arch)) as worker:
        identity = worker.open()
    return identity.target, identity.versions["compiler"]


def tell_problems(arch: str, results: Mapping[Source, Built]) -> None:
    for source, built in results.items():
        variant = " ".join([arch, source.name, *(f"{n}={value}" for n, value in source.defines)])
        if built.error:
            click.echo(f"FAILED {variant}: {built.error}", err=True)
        if spilling := sorted({use.name for use in built.uses if use.spilled_vgprs}):
            click.echo(f"Vector registers spill in {variant}: {', '.join(spilling)}", err=True)


def figures(results: Mapping[Source, Built]) -> list[object]:
    uses = [use for built in results.values() for use in built.uses]
    return [
        len({source.origin for source in results}),
        len(results),
        sum(bool(built.error) for built in results.values()),
        sum(built.kernels for built in results.values()),
        sum(use.spilled_vgprs > 0 for use in uses) if uses else "",
        sum(use.spilled_sgprs > 0 for use in uses) if uses else "",
    ]


@click.command(help=f"{__doc__} By default for {', '.join(ALL_TARGETS)}.")
@click.argument("targets", nargs=-1)
def main(targets: tuple[str, ...]) -> None:
    graphs = [entry.load().graph for entry in starter_suite().entries()]
    os.environ.update(rocm_variables())  # For the pool's processes, which are new ones.
    rows: list[Sequence[object]] = [COLUMNS, ["---"] * len(COLUMNS)]
    built_any = failed = False
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for arch in targets or ALL_TARGETS:
            try:
                target, compiler = opened(arch)
            except DeviceUnavailable as error:
                click.echo(f"{arch}: {error}", err=True)
                if targets:
                    sys.exit(2)
                rows.append([arch, "none here can", *[""] * (len(COLUMNS) - 2)])
                continue
            variants = variants_for(target, graphs)
            jobs = {one: pool.submit(build, arch, one, names) for one, names in variants.items()}
            results = {source: job.result() for source, job in jobs.items()}
            tell_problems(arch, results)
            rows.append([arch, compiler, *figures(results)])
            built_any, failed = True, failed or any(built.error for built in results.values())
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")
    sys.exit(int(failed) if built_any else 2)


if __name__ == "__main__":
    main()
