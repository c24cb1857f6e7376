"""Upstream's CI logs, made up for the tests of `harvest` and `retract`."""

import json

SWEEP = "integration-test-bundles/quick/Abs/S/sweep.json"
SINGLE = "integration-test-bundles/quick/Abs/One.json"
TAGS = {"OK": "[       OK ]", "FAILED": "[  FAILED  ]", "SKIPPED": "[  SKIPPED ]"}


def support(*cases, bundle=SWEEP, **fields):
    entry = {"bundle": bundle, "reached": "verified", "required": "verified"} | fields
    return entry | {"cases": list(cases)} if cases else entry


def output(results, unclaimed=(), engine="E", ms=3, **summary):
    """One test program's lines. `results` maps a case of the sweep, or a test, to its status."""
    tests = {name if "." in name else f"quick_Abs_S.{name}": s for name, s in results.items()}
    lines = []
    for test, status in tests.items():
        lines += [f"[ RUN      ] {test}", f"{TAGS[status]} {test} ({ms} ms)"]
    lines.append(f"[==========] {len(tests)} tests from 1 test suite ran. ({ms} ms total)")
    if failed := [f"[  FAILED  ] {test}" for test, status in tests.items() if status == "FAILED"]:
        lines += [f"[  FAILED  ] {len(failed)} tests, listed below:", *failed]
    document = {
        "schema_version": 1,
        "mode": "enforcing",
        "run": {"engine": engine, "arch": "gfx942", "platform": "linux"},
        "counters_consistent": True,
        "harness_defects": {"missed_query": 0},
        "claim_failures": [],
        "failed_in_use": [],
        "unclaimed_support": list(unclaimed),
    } | summary
    text = json.dumps({"support_claim_summary": document}, indent=2, ensure_ascii=False)
    return [*lines, "", "==== SUPPORT CLAIM SUMMARY (ENFORCING) ====", *text.split("\n")]


def write_log(path, lines, encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding=encoding, newline=newline)
    return path
