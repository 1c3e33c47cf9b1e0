"""What ends a run that met a lock file: the tally, the report and the JUnit properties."""

import os
from collections import Counter
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from pytest_tool_surface import __version__
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.system.artifacts import write_artifact
from pytest_tool_surface.system.files import make_ignored_folder, replace_file

PROPERTY_PREFIX = "tool_surface."
DEFAULT_FOLDER = "tool-surface-reports"
Manifests = Mapping[str, Mapping[str, Any]]  # As the reporter gathers them, by path.


def tally(manifests: Manifests) -> str:
    counts = Counter[str]()
    for manifest in manifests.values():
        for row in manifest["rows"].values():
            counts[row["outcome"] + (" (xfailed)" if row.get("test") == "xfailed" else "")] += 1
        counts["not checked"] += len(set(manifest["surfaceIds"]) - manifest["rows"].keys())
        if manifest["error"]:
            counts[
                "file not collected" if manifest["error"] == "NOT_COLLECTED" else "unusable file"
            ] += 1
    return ", ".join(f"{count} {label}" for label, count in sorted(counts.items()) if count)


def write_report(
    config: pytest.Config,
    manifests: Manifests,
    left_out: Mapping[str, list[str]],
    *,
    approving: bool,
) -> Path:
    """Raises `SurfaceError`."""
    folders = zip(*(Path(path).parent.parts for path in manifests), strict=False)
    shared = [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, folders)]
    entries = [
        reports.manifest_entry(
            "/".join(Path(path).parts[len(shared) :]),
            manifest["surfaceIds"],
            list(manifest["rows"].values()),
            manifest["error"],
            plan_hash=manifest.get("planHash"),
            approving=approving,
        )
        for path, manifest in manifests.items()
    ]
    option, ini = config.getoption("surface_artifact_dir"), config.getini("surface_artifact_dir")
    start = config.invocation_params.dir if option else config.rootpath
    folder = start / Path(option or ini or DEFAULT_FOLDER).expanduser()
    if not option and not ini:
        make_ignored_folder(folder)
    omitted = {
        Path(os.path.relpath(path, Path(*shared))).as_posix(): ids for path, ids in left_out.items()
    }
    data = reports.artifact_bytes(reports.session(entries, __version__, omitted))
    return write_artifact(folder, "tool-surface-session", data)


def move_properties_to_suite(path: Path) -> None:
    """Keep the JUnit file valid under pytest's default schema, xunit2.

    That schema allows properties on a suite only, and Jenkins's xUnit plugin rejects a file that
    breaks it. pytest has no public way to add a suite's property from a plugin or under xdist.
    """
    root = ElementTree.fromstring(path.read_bytes())
    for suite in root.iter("testsuite"):
        moved = [
            element for case in suite.findall("testcase") for element in _take_properties(case)
        ]
        if moved and suite.find("properties") is None:
            suite.insert(0, ElementTree.Element("properties"))
        for properties in suite.findall("properties")[:1]:
            properties.extend(moved)
    replace_file(path, ElementTree.tostring(root, "utf-8", xml_declaration=True), "the JUnit file")


def _take_properties(case: ElementTree.Element) -> list[ElementTree.Element]:
    properties = case.find("properties")
    if properties is None:
        return []
    ours = [
        element for element in properties if element.get("name", "").startswith(PROPERTY_PREFIX)
    ]
    for element in ours:
        properties.remove(element)
        element.set("name", f"{element.get('name')}[{case.get('classname')}::{case.get('name')}]")
    if len(properties) == 0:
        case.remove(properties)
    return ours
