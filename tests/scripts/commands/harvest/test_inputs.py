"""harvest's inputs as people save them, and zip files that are not what they say."""

import bz2
import gzip
import io
import lzma
import os
import random
import re
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile
import zlib
from contextlib import suppress

import pytest

from hipclaim.util.errors import FileError
from hipclaim.util.limits import MIB
from hipclaim_scripts.claims.reports import zips
from hipclaim_scripts.claims.reports.inputs import ReportFiles
from support.claims import (
    claimed,
    claims_of,
    entries_of,
    hipclaim,
    row,
    snapshot,
    write_report,
    zipped,
)
from support.graphs import abs_json, write_abs_sweep, write_single
from support.logs import SINGLE, output, support

LOG = output({"a": "OK", "b": "FAILED", "___1": "OK"}, [support("a", "b", "é-1")])
# Where a field lies in an entry of a zip file's list of members.
STATED_SIZE = 24


@pytest.fixture
def suite(tmp_path):
    root = tmp_path / "ma süite"
    write_abs_sweep(root, "quick/Abs/S", {name: ([2], "float") for name in ("a", "b", "c", "é-1")})
    write_single(root, "quick/Abs/One", abs_json())
    return root


@pytest.fixture
def report(suite, tmp_path):
    """With `LOG`, it proves c and é-1: each vetoes a case that the other passes."""
    cases = entries_of(suite)
    rows = [row(cases["a"], "wrong"), row(cases["b"]), row(cases["c"])]
    return write_report(tmp_path / "clean.jsonl", rows).read_text(encoding="utf-8")


def harvested(suite, *inputs):
    result = hipclaim("harvest", "--suite", suite, "--write", *inputs)
    assert result.exit_code == 0, result.output
    return claimed(suite)


def with_field(archive, field, value):
    data = bytearray(archive)
    for entry in re.finditer(b"PK\x01\x02", archive):
        struct.pack_into("<I", data, entry.start() + field, value)
    return bytes(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("container", ["files", "folder", "zip"])
def test_however_they_were_saved(suite, report, tmp_path, encoding, container):
    texts = {"la voie é": report, "4_Run tests é": "\n".join(LOG)}
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()}
    folder = tmp_path / "résultats du CI"
    folder.mkdir()
    if container == "zip":
        members = {f"job\\{name}.txt": data for name, data in saved.items()}
        saved = {"a b.ZIP": zipped({"job\\": b"", "job\\._x.jsonl": b"\0", **members})}
    elif container == "folder":
        saved = {f"{name}.txt": data for name, data in saved.items()}
    for name, data in saved.items():
        (folder / name).write_bytes(data)
    given = folder.iterdir() if container == "files" else [folder]
    assert harvested(suite, *given) == {"c", "é-1"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_with_no_suffix_in_a_folder_still_vetoes(suite, report, tmp_path, encoding):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/output").write_text("\n".join(LOG), encoding=encoding)
    assert harvested(suite, tmp_path / "clean.jsonl", tmp_path / "ci") == {"c", "é-1"}


@pytest.mark.parametrize("is_zip", [False, True])
def test_from_a_pipe(suite, report, is_zip):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(zipped({"lane.jsonl": report}) if is_zip else report.encode())
        assert harvested(suite, f"/dev/fd/{reading}") == {"b", "c"}


@pytest.mark.parametrize(
    "encodings", [("utf-8", "utf-16"), ("utf-16", "utf-8"), ("utf-16-le", "utf-16-le")]
)
def test_a_log_that_would_be_misread_is_refused(suite, tmp_path, encodings):
    runs = output({"b": "OK"}, [support("b")]), LOG
    parts = ("\n".join(run).encode(code) for run, code in zip(runs, encodings, strict=True))
    (tmp_path / "ci.log").write_bytes(b"".join(parts))
    result = hipclaim("harvest", "--suite", suite, "--write", tmp_path / "ci.log")
    assert (result.exit_code, claims_of(suite)) == (2, set())
    assert "ci.log: mixes UTF-8 and UTF-16" in result.output


def tarred(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "tar": lambda data: tarred({"a.png": PICTURE, "in/lane": data}),
    "tgz": lambda data: gzip.compress(tarred({"lane": data})),
    "zip": lambda data: zipped({"lane.gz": gzip.compress(data)}),
}


@pytest.fixture
def folder(suite, tmp_path):
    """Its report passes a, which the fixture `report` vetoes."""
    write_report(tmp_path / "ci/a.jsonl", [row(entries_of(suite)["a"])])
    (tmp_path / "ci/a.jsonl.png").write_bytes(PICTURE)
    (tmp_path / "ci/picture.gz").write_bytes(gzip.compress(PICTURE))
    (tmp_path / "ci/a.jsonl.md5").write_text("0123  a.jsonl\n")
    return tmp_path / "ci"


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("name", ["b.jsonl.{}", "artifact", "b.jsonl", "b.png"])
def test_a_packed_report_still_vetoes(suite, report, folder, packer, name):
    (folder / name.format(packer)).write_bytes(PACKERS[packer](report.encode()))
    assert harvested(suite, folder) == {"b", "c"}


@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("b", lambda data: b"\x28\xb5\x2f\xfd" + data[::-1]),
        ("b", lambda data: b"7z\xbc\xaf\x27\x1c" + data[::-1]),
        ("b", zlib.compress),
        ("b", lambda data: lzma.compress(data, lzma.FORMAT_ALONE)),
        ("b.out", lambda data: data.decode().encode("utf-16-le")),
        ("b.jsonl.new", lambda data: zlib.compress(data)[2:]),
        ("b", lambda data: gzip.compress(data)[:-20]),
        ("b", lambda data: tarred({"a": b"", "b": data})[:512]),
        ("b", lambda data: tarred({"a": b""}) + tarred({"b": data})),
        ("b.jsonl.2", lambda data: data.partition(b"\n")[2]),
    ],
    ids=[
        "zstd",
        "7z",
        "zlib",
        "lzma",
        "no mark",
        "unknown",
        "cut gzip",
        "cut tar",
        "joined tars",
        "piece",
    ],
)
def test_one_that_cannot_be_read_stops_every_command(suite, report, folder, name, pack, in_zip):
    data = pack(report.encode())
    (folder / "x.zip" if in_zip else folder / name).write_bytes(
        zipped({name: data}) if in_zip else data
    )
    for command in ("harvest --write", "retract --from", "render --html - --reports"):
        result = hipclaim(*command.split(), folder, "--suite", suite)
        assert (result.exit_code, f"/{name}" in result.output) == (2, True), result.output
    assert not claims_of(suite)


def blank(mebibytes):
    return zipped({"a.log": b" " * mebibytes * MIB})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: with_field(zipped({"a": b"", "b": b""}), STATED_SIZE, 2**30 + 1), "expands past"),
        (lambda: with_field(blank(20), STATED_SIZE, 5000), "Bad CRC"),
    ],
    ids=["stated", "understated"],
)
def test_a_bomb_is_refused_in_little_memory(tmp_path, make, cause):
    (tmp_path / "x.zip").write_bytes(make())
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match=cause):
            ReportFiles.read([tmp_path / "x.zip"])
        assert tracemalloc.get_traced_memory()[1] < 4 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("packer", ["gz", "tgz", "zip"])
def test_packed_files_within_one_share_its_limit(tmp_path, monkeypatch, packer):
    monkeypatch.setattr(zips, "MAX_UNZIPPED_BYTES", 100_000)
    inner = PACKERS[packer](b" " * 40_000)
    (tmp_path / "x.zip").write_bytes(zipped({str(n): inner for n in range(3)}))
    with pytest.raises(FileError, match="expands past"):
        ReportFiles.read([tmp_path / "x.zip"])


def test_packed_files_within_each_other_have_a_limit(report, tmp_path):
    data = gzip.compress(zipped({"a": gzip.compress(report.encode())}))
    (path := tmp_path / "x").write_bytes(data)
    assert ReportFiles.read([path]).reports
    path.write_bytes(tarred({"a": data}))
    with pytest.raises(FileError, match="within 3 packed files"):
        ReportFiles.read([path])


def test_a_damaged_zip_file_is_refused_or_gives_its_true_rows(report, tmp_path):
    rng, path = random.Random(0), tmp_path / "x.zip"
    whole = zipped({"in.zip": zipped({"lane.jsonl": report})}, zipfile.ZIP_STORED)
    path.write_bytes(whole)
    [wanted] = ReportFiles.read([path]).reports
    for _ in range(400):
        data = bytearray(rng.choice([whole, zipped({"lane.jsonl": report})]))
        data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(data)
        with suppress(FileError):
            assert [read.rows for read in ReportFiles.read([path]).reports] == [wanted.rows]


WATCHED = """
import os, sys
from hipclaim_scripts.cli import main

def refuse_outside(event, arguments):
    for given in arguments if event == "open" or event.startswith("os.") else ():
        if isinstance(given, str | os.PathLike) and "outside" in str(given):
            os._exit(9)

sys.addaudithook(refuse_outside)
for command in ("harvest --write", "retract --write --from", "render --html - --reports"):
    main([*command.split(), "../ci.zip"], standalone_mode=False)
"""


def test_no_path_in_an_input_is_opened(suite, tmp_path):
    outside = tmp_path / "outside"
    graph = write_single(outside, "One", abs_json())
    cases = entries_of(suite)
    names = (str(graph), "../../outside/bundles/One.json", "..\\..\\outside\\bundles\\One.json")
    broken = {"outcome": "declined", "verdict": "CLAIM_BROKEN"}
    rows = [row(cases["One"], bundle=name, **how) for name in names for how in ({}, broken)]
    rows += [row(cases["a"]), row(cases["b"], case=names[1])]
    header = dict.fromkeys(("engine", "arch", "config", "store"), "../../outside/E")
    report = write_report(tmp_path / "lane.jsonl", rows, **header).read_text()
    entries = [support(bundle=SINGLE.replace("quick/Abs/One.json", name)) for name in names]
    log = "\n".join(output({}, entries, engine="../../outside/E"))
    members = {"../outside/lane.jsonl": report, f"{outside}/ci.log": log}
    (tmp_path / "ci.zip").write_bytes(zipped(members))
    before = snapshot(tmp_path)
    done = subprocess.run([sys.executable, "-c", WATCHED], cwd=suite, capture_output=True)
    assert done.returncode == 0, done.stderr
    changed = {path for path, data in snapshot(tmp_path).items() if before.get(path) != data}
    assert {tmp_path / path for path in changed} == {cases["a"].bundle.sidecar}
