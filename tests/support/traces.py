"""Real traces, recorded on the CPU."""

import io
import tempfile
from pathlib import Path

import pytest

from hipclaim_scripts.workloads.traces import from_trace


def trace_of(work, **options):
    torch = pytest.importorskip("torch")
    settings = {"activities": [torch.profiler.ProfilerActivity.CPU], "record_shapes": True}
    with torch.profiler.profile(**settings | options) as profile:
        work()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        return path.read_bytes()


def read(content):
    file = io.BytesIO(content)
    file.name = "trace.json"
    return list(from_trace(file))


def record(work):
    return read(trace_of(work))
