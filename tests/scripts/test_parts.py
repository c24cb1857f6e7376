import os
import signal

import pytest

from claims import add_claim, entries_of, hipclaim
from graphs import abs_json, conv_json, write_abs_sweep, write_json, write_single
from hipclaim.suite import Suite
from hipclaim_scripts import _survey
from hipclaim_scripts._forks import map_in_forks


def write_sound(root):
    for number, dtype in enumerate(("float", "half", "bfloat16")):
        write_abs_sweep(root, f"quick/Abs/S{number}", {"a": ([2], dtype), "b": ([3], dtype)})
        unknown = abs_json()
        unknown["nodes"][0]["type"] = f"Strange{number % 2}"
        write_single(root, f"quick/Odd/U{number}", unknown)
    write_single(root, "quick/Conv/Small", conv_json())
    for number, entry in enumerate(Suite.find(root).entries()):
        add_claim(entry, engine="EF"[number % 2], arch=("gfx942", "gfx950", "gfx90a")[number % 3])


def write_broken(root):
    write_sound(root)
    for name in ("a-b", "a_b"):  # The two share a test name.
        write_single(root, f"quick/Twins/{name}", abs_json())
    write_json(entries_of(root)["U2"].bundle.sidecar, {"claims": {}, "version": 1})
    write_json(root / "sidecars/quick/Gone/support.json", {"claims": {}, "version": 1})
    (root / "bundles/quick/Abs/S0/sweep.json").write_text("{")


@pytest.mark.parametrize(("write", "status"), [(write_sound, 0), (write_broken, 1)])
@pytest.mark.parametrize("command", [("verify",), ("render", "--output", "-")])
def test_a_suite_in_parts_gives_the_same(tmp_path, monkeypatch, write, status, command):
    write(tmp_path)
    whole = hipclaim(*command, "--suite", tmp_path)
    monkeypatch.setattr(_survey, "_LEAST_PART_BYTES", 1)
    monkeypatch.setattr(_survey, "_MOST_PARTS", 100)
    for cores in (2, 100):
        monkeypatch.setattr(_survey, "usable_cores", lambda cores=cores: cores)
        pids = _survey.survey_in_parts(Suite.find(tmp_path), lambda _: os.getpid())
        assert len(set(pids)) > 1
        parted = hipclaim(*command, "--suite", tmp_path)
        assert (parted.exit_code, parted.output) == (status, whole.output)


def test_a_part_whose_process_dies_is_done_again():
    parent = os.getpid()

    def work(part):
        if part == 1 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return part, os.getpid() == parent

    assert map_in_forks(work, [0, 1, 2]) == [(0, True), (1, True), (2, False)]


def test_an_error_in_a_part_is_raised():
    with pytest.raises(ZeroDivisionError):
        map_in_forks(lambda part: 1 / part, [1, 0, 2])


def test_with_no_process_to_be_had_the_parts_are_done_in_turn(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert map_in_forks(abs, [-1, -2]) == [1, 2]
