"""A lane's rows as JUnit XML."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hipclaim.claims.report import ReportHeader, Row
from hipclaim.claims.verdict import Outcome
from hipclaim.util.files import write_bytes
from hipclaim.util.printing import first_line, printable
from hipclaim_runner.lane.rows import fails_as_known, fails_lane, outcome_words

_NOT_JUDGED = (Outcome.INVALID, Outcome.NOT_RUN, Outcome.UNVERIFIABLE)


def write_junit(
    path: Path,
    run: ReportHeader,
    rows: Sequence[Row],
    problem: str | None,
    unchecked: Sequence[str],
) -> None:
    """`problem` is why the lane is red. It gets a test of its own if no row shows one, or if it
    has to name what `--require-claims` found `unchecked`."""
    root = Element("testsuites")
    name = printable(f"{run.engine} on {run.arch}, {run.platform}")
    suite = SubElement(root, "testsuite", name=name, timestamp=run.started)
    suite.extend(map(_test_case, sorted(rows, key=lambda row: row.test)))
    if problem and (unchecked or not any(map(fails_lane, rows))):
        lane = SubElement(suite, "testcase", classname="hipclaim", name="lane", time="0")
        SubElement(lane, "error", message=printable(problem)).text = printable("\n".join(unchecked))
    counted = {"failures": "*/failure", "errors": "*/error", "skipped": "*/skipped", "tests": "*"}
    for attribute, found in counted.items():
        suite.set(attribute, str(len(suite.findall(found))))
    suite.set("time", f"{sum(row.seconds for row in rows):.3f}")
    indent(root)
    write_bytes(path, tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _test_case(row: Row) -> Element:
    group, _, name = row.test.partition(".")
    case = Element("testcase", classname=group, name=name, time=f"{row.seconds:.3f}")
    if fails_lane(row):
        tag = "error" if row.outcome in _NOT_JUDGED else "failure"
    elif row.outcome in (Outcome.DECLINED, Outcome.SKIPPED) or fails_as_known(row):
        tag = "skipped"
    else:
        return case
    known = "" if row.known_failure is None else f" (a known failure: {row.known_failure})"
    message = printable(f"{outcome_words(row)}{known}: {first_line(row.reason)}")
    detail = SubElement(case, tag, type=str(row.verdict or row.outcome), message=message)
    detail.text = printable(row.reason)
    return case
