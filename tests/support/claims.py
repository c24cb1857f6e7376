"""Reports, sidecars and commands for the tests of `verify`, `harvest` and `render`."""

import io
import itertools
import zipfile

from click.testing import CliRunner

from hipclaim.claims.report import ReportHeader, ReportWriter, Row
from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.claims.verdict import Outcome
from hipclaim.suite.suite import Suite
from hipclaim_scripts.cli import main

_run_ids = itertools.count()


def hipclaim(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def entries_of(root):
    return {entry.id: entry for entry in Suite.find(root).entries()}


def row(entry, outcome="verified", **fields):
    given = {
        "test": entry.test,
        "bundle": entry.bundle.name,
        "case": entry.id,
        "digest": entry.load().digest(),
        "claimed": False,
        "verdict": None,
    }
    return Row(outcome=Outcome(outcome), **given | fields)


def write_report(path, rows, **run):
    header = {"engine": "E", "arch": "gfx942", "platform": "linux", "id": str(next(_run_ids))}
    writer = ReportWriter(path, ReportHeader(**header | run))
    for each in rows:
        writer.add(each)
    writer.end(len(rows))
    return path


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def add_claim(entry, engine="E", arch="gfx942", platform="linux"):
    path = entry.bundle.sidecar
    sidecar = Sidecar.read(path).changed(add=[Claim(engine, entry.id, arch, platform)])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(sidecar.canonical_text())
    return path


def claims_of(root):
    return {claim for path in Suite.find(root).sidecar_files() for claim in Sidecar.read(path)}


def claimed(root):
    return {claim.case for claim in claims_of(root)}


def snapshot(root):
    """Every file's bytes, but for the lock's folder."""
    files = (path for path in root.rglob("*") if path.is_file() and ".hipclaim" not in path.parts)
    return {path.relative_to(root): path.read_bytes() for path in files}
