"""Each format has a version, and a file of a later one is refused for that reason."""

import re

import pytest

from promises.samples import SINGLE, STORED, SWEEP, invoke, replace_in
from support.lanes import hipclaim

VERIFY = (1, "verify")
# By its name in docs/reference/formats.md: the sample, how it states its version, who refuses it.
FORMATS = {
    "Sweep": (f"bundles/{SWEEP}/sweep.json", '"version": 1', VERIFY),
    "Metadata": (f"bundles/{SINGLE}/Holes.meta.json", '"format_version": 1', VERIFY),
    "Metadata, in a sweep": (f"bundles/{SWEEP}/sweep.json", '"format_version": 2', VERIFY),
    "Sidecar": (f"sidecars/{SINGLE}/Holes.support.json", '"version": 1', VERIFY),
    "Sidecar, of a sweep": (f"sidecars/{SWEEP}/support.json", '"version": 1', VERIFY),
    "Engine configuration": ("config/TOY.toml", "version = 1", VERIFY),
    "Categories": ("test_categories.yaml", "version: 1", VERIFY),
    "Project defaults": ("hipclaim.toml", "version = 1", (2, "verify")),
    "Report": ("report-1.txt", '"schema_version":1', (2, "harvest", "report-1.txt")),
    "Upstream's log": (
        "upstream-log-1.txt",
        '"schema_version": 1',
        (2, "harvest", "upstream-log-1.txt"),
    ),
    "Tuning store": (
        "tuning-store-1.txt",
        '"tuning_store_version": 1',
        (2, "run", "--device", "host", "--store", "tuning-store-1.txt"),
    ),
    "Saved `bench` run": (
        "bench-run-1.json",
        '"bench_run_version": 1',
        (2, "bench", "--device", "host", "--baseline-run", "bench-run-1.json"),
    ),
}
# A later version may also have keys that this one would refuse.
NEW_KEYS = {"Engine configuration": "\n[[novelties]]\n", "Project defaults": "\nnovelty = 1"}
# Graphs and golden data go by their case's metadata. test_c_library.py has a later library.
TESTED_OTHERWISE = {"Graph, template", "Golden data", "Digest", "A compiled library's interface"}


def test_every_documented_format_has_a_version_and_a_sample():
    page = (STORED.parents[2] / "docs/reference/formats.md").read_text().split("\n## ")[0]
    versions = dict(re.findall(r"^\| \[(.+?)\]\(.*?\) \| (.*?) \|", page, re.MULTILINE))
    sampled = {name.partition(",")[0] for name in FORMATS}
    assert versions.keys() == sampled | TESTED_OTHERWISE
    assert all(re.match(r"\d|Its metadata's", version) for version in versions.values())


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_later_version_is_refused(suite, name):
    file, stated, (status, *command) = FORMATS[name]
    if name == "Categories":  # Upstream's files state none, which means 1.
        replace_in(suite / file, "test_categories:", f"{stated}\ntest_categories:")
        assert invoke("verify").exit_code == 0
    replace_in(suite / file, stated, f"{stated[:-1]}77{NEW_KEYS.get(name, '')}")
    if "--device" in command:
        done = hipclaim(suite, *command)
        found, said = done.returncode, done.stdout
    else:
        result = invoke(*command)
        found, said = result.exit_code, result.output
    assert found == status, said
    reason = "version.* 77, and (this hipclaim reads only version 1|1 is known)"
    assert re.search(f"{re.escape(file)}.*{reason}", said), said


def test_a_digest_of_a_later_version_proves_nothing(suite):
    replace_in(suite / "report-1.txt", '"1:173ae5', '"77:173ae5')
    result = invoke("harvest", "report-1.txt")
    assert "+ quick_Pointwise_Sweep.built" in result.output
    assert "+ quick_Pointwise_Sweep.listed" not in result.output
