"""Results as JUnit XML, which CI servers read."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from edge.core.text import printable
from hil.rig.runner import Outcome


def write_junit(path: Path, rig: str, results: Sequence[Outcome], skipped: Sequence[tuple[str, str]]) -> None:
    """`skipped` pairs a scenario's name with the reason."""
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name="edgemon-hil",
        tests=str(len(results) + len(skipped)),
        failures=str(sum(bool(result.failures) for result in results)),
        errors="0",
        skipped=str(len(skipped)),
        time=f"{sum(result.wall_s for result in results):.3f}",
    )

    def add_case(name: str, wall_s: float) -> Element:
        return SubElement(
            suite, "testcase", classname=f"edgemon-hil.{rig}", name=printable(name), time=f"{wall_s:.3f}"
        )

    for result in results:
        case = add_case(result.name, result.wall_s)
        if result.failures:
            failure = SubElement(case, "failure", message=printable(result.failures[0]))
            failure.text = printable("\n".join(result.failures))
        output = [result.summary, *result.lines, f"files: {result.folder}"]
        SubElement(case, "system-out").text = printable("\n".join(output))
    for name, reason in skipped:
        SubElement(add_case(name, 0), "skipped", message=printable(reason))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
