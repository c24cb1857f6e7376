"""What an engine leaves behind in one case costs no other."""

import resource
import subprocess

import pytest

from support.lanes import HIPCLAIM, ON_MOODY, add_to_engine, moody_suite, noted, rows_of
from support.results import assert_finds

pytestmark = pytest.mark.slow

LEAKY = """
import mmap, tempfile, threading
KEPT, build = [], Engine.build
def leaky(self, graph, device):
    plan = build(self, graph, device)
    {leak}
    return plan
Engine.build = leaky
"""


def lane(suite, leak, cases, limits=()):
    moody_suite(suite, *(f"fine{number}" for number in range(cases)))
    add_to_engine(suite, LEAKY.format(leak=leak))

    def restrict():
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    command = [*HIPCLAIM, *ON_MOODY, "-n", "1"]
    subprocess.run(command, cwd=suite, preexec_fn=restrict, capture_output=True, timeout=300)
    return list(rows_of(suite).values())


@pytest.mark.parametrize(
    ("leak", "cases", "limits"),
    [
        ("[os.dup(1) for _ in range(8)]", 20, [(resource.RLIMIT_NOFILE, 128)]),
        ("KEPT.append(mmap.mmap(-1, 2**32, prot=0))", 12, [(resource.RLIMIT_AS, 2**35)]),
        ("KEPT.extend(mmap.mmap(-1, 1) for _ in range(9000))", 9, []),
        (
            "for _ in range(600): threading.Thread(target=threading.Event().wait).start()",
            4,
            [],
        ),
        ("KEPT.append(1); assert len(KEPT) < 3, 'HIP out of memory'", 4, []),
    ],
    ids=["descriptors", "address space", "mappings", "threads", "device memory"],
)
def test_a_fresh_worker_comes_in_time(tmp_path, leak, cases, limits):
    rows = lane(tmp_path, leak, cases, limits)
    assert [row.outcome for row in rows] == ["verified"] * cases, [row.reason for row in rows]
    assert 1 < len(noted(tmp_path, "opened")) < cases


def test_an_engine_that_takes_everything_at_once_is_named(tmp_path):
    leak = "with __import__('contextlib').suppress(OSError): [os.dup(1) for _ in range(128)]"
    for row in lane(tmp_path, leak, 2, [(resource.RLIMIT_NOFILE, 128)]):
        assert_finds(row, "leak", text="file descriptors")


def test_each_case_starts_in_the_same_folder_and_the_same_worker(tmp_path):
    leak = "assert Path('moody').is_dir(); os.chdir(gone := tempfile.mkdtemp()); os.rmdir(gone)"
    rows = lane(tmp_path, leak, 3)
    assert [row.outcome for row in rows] == ["verified"] * 3, [row.reason for row in rows]
    assert len(noted(tmp_path, "opened")) == 1
