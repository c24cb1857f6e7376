"""Whole lanes on ResNet-50's convolutions, against a hand-written pytest file."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from benchmarks.speed import resnet50
from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.lane import Lane, run_lane
from benchmarks.speed.process import Finished, timed
from benchmarks.speed.suites import write_resnet

ON_DEVICE, ON_CPU = "pytest, reference on the GPU", "pytest, reference on the CPU"
ENGINES = ("HIP_ENGINE", "TORCH_ENGINE")
_MOST_COMPILERS = 8


def measure(options: Options) -> Iterator[Figure]:
    scale = 0.03 if options.small else 1
    root, folder = options.scratch / "suite", options.scratch / "by_hand"
    cases = write_resnet(root, scale)
    _write_by_hand(folder, scale)
    device = "cpu" if options.device == "host" else "cuda"

    def lane(engine: str, name: str = "", workers: int = 1) -> Lane:
        arguments = (cases, options.device, "--engine", engine)
        return run_lane(root, engine + name, *arguments, workers=workers)

    def figure(lane: Lane, name: str, baseline: Finished, at_most: float) -> Figure:
        run = lane.report.run
        versions = ", ".join(f"{library} {version}" for library, version in run.versions.items())
        return Figure(
            f"{cases} ResNet-50 convolutions, {run.engine}, one worker",
            lane.seconds,
            "s",
            name,
            baseline.seconds,
            at_most=at_most,
            note=f"{lane.counts}; {versions}",
            flaw=lane.flaw or _flaw(baseline, cases),
        )

    # Each gets a warming run. The lanes compile in theirs, which several workers share.
    compilers = options.workers or max(1, min(_MOST_COMPILERS, (os.cpu_count() or 1) // 2))
    with ThreadPoolExecutor() as pool:
        warming = [pool.submit(lane, engine, "-cold", compilers) for engine in ENGINES]
        _run_by_hand(folder, device, device)
    for run in warming:
        run.result()
    on_device = _run_by_hand(folder, device, device)
    yield figure(lane("HIP_ENGINE"), ON_DEVICE, on_device, 0.6)
    torch_lane = lane("TORCH_ENGINE")
    yield figure(torch_lane, ON_DEVICE, on_device, 1)
    yield figure(torch_lane, ON_CPU, _run_by_hand(folder, device, "cpu"), 1 / 3)


def _write_by_hand(folder: Path, scale: float) -> None:
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("by_hand.py"), folder / "test_convolution.py")
    (folder / "pytest.ini").touch()  # So that no configuration above the folder applies.
    layers = [
        asdict(layer) | {"y": layer.problem("ConvolutionFwd").operands["y"].dims}
        for layer in resnet50.layers(scale)
    ]
    (folder / "layers.json").write_text(json.dumps(layers))


def _run_by_hand(folder: Path, device: str, reference: str) -> Finished:
    environment = {
        "DEVICE": device,
        "REFERENCE_DEVICE": reference,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return timed((sys.executable, "-m", "pytest", "-q", "--tb=line"), folder, environment)


def _flaw(baseline: Finished, cases: int) -> str:
    if baseline.code or f"\n{cases} passed" not in baseline.output:
        return f"the baseline did not pass {cases} cases: {baseline.output[-600:]}"
    return ""
