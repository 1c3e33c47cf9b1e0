"""Putting each item's result, and nothing else, into pytest's test reports."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_tool_surface.core.compare.categories import listing
from pytest_tool_surface.core.errors import DriftError, SurfaceError
from pytest_tool_surface.plugin.boundary import message_only
from pytest_tool_surface.plugin.items import LockFileItem, SurfaceItem, UnusableFileItem
from pytest_tool_surface.plugin.reporter import ATTACHMENT, LATE_FAILURES
from pytest_tool_surface.plugin.summary import PROPERTY_PREFIX

_DIGESTS = ("lockHash", "observationHash", "policyHash", "revisionHash")


class Reports:
    def __init__(self) -> None:
        self._announced: set[Path] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, LockFileItem):
            return report
        if call.excinfo and isinstance(call.excinfo.value, SurfaceError):
            if report.skipped and not call.excinfo.errisinstance(DriftError):
                report.outcome = "failed"  # An xfail mark excuses no fault.
                vars(report).pop("wasxfail", None)
            report.longrepr = message_only(call.excinfo, item.path)  # In any phase.
        _update_row(item, report)
        # Replaced, not appended: a rerun must not keep the properties of the attempt before.
        others = [pair for pair in item.user_properties if not pair[0].startswith(PROPERTY_PREFIX)]
        item.user_properties[:] = report.user_properties = others + _properties(item)
        if hasattr(report, "wasxfail") and (excused := listing(item.row.get("categories", {}))):
            report.wasxfail = f"{report.wasxfail} [excused: {excused}]".lstrip()
        setattr(report, ATTACHMENT, self._attachment(item))
        return report

    def _attachment(self, item: LockFileItem) -> dict[str, Any]:
        """Plain data, which xdist can carry to the controller."""
        manifest, row = dict[str, Any](), None
        if isinstance(item, UnusableFileItem):
            manifest = {"surfaceIds": [], "error": item.error.code}
        elif isinstance(item, SurfaceItem):
            row, surfaces = {"surfaceId": item.name, **item.row}, item.engine.surfaces
            if item.manifest not in self._announced:
                manifest = {
                    "surfaceIds": surfaces.surface_ids,
                    "error": None,
                    "planHash": surfaces.plan_hash,
                }
                self._announced.add(item.manifest)
        return {"path": str(item.manifest), "manifest": manifest, "row": row}


def outcome_of(report: pytest.TestReport) -> str:
    return "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome


def attach_late_failure(report: pytest.TestReport, item: SurfaceItem, message: str) -> None:
    """A fixture of `item` failed in another test's teardown. The run fails, but not that test."""
    _add_source_failure(item)
    vars(report).setdefault(LATE_FAILURES, []).append(f"{item.nodeid}: {message}")
    row = {"surfaceId": item.name, **item.row}
    vars(report).setdefault(ATTACHMENT, {"path": str(item.manifest), "manifest": {}, "row": row})


def _add_source_failure(item: LockFileItem) -> None:
    categories = {**item.row.get("categories", {}), "source-failed": 1}
    item.row |= {"outcome": "fault", "categories": categories}


def _update_row(item: LockFileItem, report: pytest.TestReport) -> None:
    if report.when == "setup":
        item.row = {"outcome": "skipped" if report.skipped else "unfinished"}
    if report.when == "teardown" and report.failed and isinstance(item, pytest.Function):
        _add_source_failure(item)
    if report.when == "call" or not report.passed:
        item.row["test"] = outcome_of(report)


def _properties(item: LockFileItem) -> list[tuple[str, object]]:
    row = item.row
    if isinstance(item, UnusableFileItem):
        row = {"outcome": "error", "error": item.error.code}
    values = {key: row.get(key) for key in ("outcome", "error", *_DIGESTS)}
    values["categories"] = listing(row.get("categories", {}))
    return [(PROPERTY_PREFIX + key, value) for key, value in values.items() if value]
