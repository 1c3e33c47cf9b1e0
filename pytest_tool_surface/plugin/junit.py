"""Keeping the JUnit file valid under pytest's default schema, xunit2.

That schema allows properties on a suite only, and Jenkins's xUnit plugin rejects a file that breaks
it. pytest has no public way to add a suite's property from a plugin or under xdist, so we move ours
once the file is written.
"""

from pathlib import Path
from xml.etree import ElementTree

from pytest_tool_surface.system.files import replace_file

_PREFIX = "tool_surface."


def move_properties_to_suite(path: Path) -> None:
    root = ElementTree.fromstring(path.read_bytes())
    for suite in root.iter("testsuite"):
        moved = [each for case in suite.findall("testcase") for each in _take_properties(case)]
        if moved and suite.find("properties") is None:
            suite.insert(0, ElementTree.Element("properties"))
        for properties in suite.findall("properties")[:1]:
            properties.extend(moved)
    replace_file(path, ElementTree.tostring(root, "utf-8", xml_declaration=True), "the JUnit file")


def _take_properties(case: ElementTree.Element) -> list[ElementTree.Element]:
    properties = case.find("properties")
    if properties is None:
        return []
    ours = [each for each in properties if each.get("name", "").startswith(_PREFIX)]
    for each in ours:
        properties.remove(each)
        each.set("name", f"{each.get('name')}[{case.get('classname')}::{case.get('name')}]")
    if len(properties) == 0:
        case.remove(properties)
    return ours
