"""`NAME.trajectory.yaml`: which logs to check, and whether each stayed within a band."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tool_surface.core.errors import DriftError, InvalidInputError
from pytest_tool_surface.core.formats.yamltext import parse_yaml
from pytest_tool_surface.monitor.blocks import BlockReader
from pytest_tool_surface.monitor.replay import replay
from pytest_tool_surface.monitor.scoring import BANDS, Reading
from pytest_tool_surface.monitor.settings import Settings, complete, read_own, with_interventions
from pytest_tool_surface.sources.dsh.log import find_logs
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.paths import SETTINGS_FILE, relative_if_inside, typed_path

_MIN_MARKERS = 5


@dataclass(frozen=True)
class Trajectory:
    # By the name of its test. None stands for a folder or pattern in which there is no log.
    logs: dict[str, Path | None]
    worst_band: str
    min_markers: int
    settings: Settings


def read_trajectory(path: Path, root: Path) -> Trajectory:
    """`root` is the highest folder in which settings are looked for."""
    document = parse_yaml(read_file(path, path.name), "INVALID_TRAJECTORY", path.name)
    document.validate("trajectory")
    content, folder = document.value, path.parent
    if "settings" in content:
        own = read_own(folder / typed_path(content["settings"]))
    else:
        folders = [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]
        found = [place / SETTINGS_FILE for place in folders if (place / SETTINGS_FILE).exists()]
        own = read_own(found[0]) if found else {}
    logs: dict[str, Path | None] = {}
    for entry in [content["logs"]] if isinstance(content["logs"], str) else content["logs"]:
        named = {_test_name(log, folder): log for log in _expand(str(typed_path(entry)), folder)}
        logs.update(named if named else [(_test_name(folder / typed_path(entry), folder), None)])
    # A reset would clear the window, and with it the evidence of what the model really wrote.
    settings = with_interventions(complete(own), False)
    return Trajectory(
        logs, content["worstBand"], int(content.get("minMarkers", _MIN_MARKERS)), settings
    )


def judge(trajectory: Trajectory, name: str) -> str | None:
    """None for a pass, or why the log cannot be judged. Raises `DriftError` past the band."""
    log, settings = trajectory.logs[name], trajectory.settings
    if log is None:
        raise InvalidInputError(
            "MISSING_LOG",
            "no log is there; name a folder of harness logs, a file, or files as in runs/*.jsonl",
        )
    allowed = BANDS[: BANDS.index(trajectory.worst_band) + 1]
    blocks = markers = dropped = 0
    judged = dict.fromkeys(BANDS, 0)
    first: int | None = None
    peak: Reading | None = None
    for _, step in replay(BlockReader(log, "the log", settings).blocks(), settings):
        if step is None:
            dropped += 1
            continue
        reading, blocks, markers = step.reading, blocks + 1, markers + sum(step.markers)
        if (
            reading.band == "unknown"
            or reading.positive + reading.negative < trajectory.min_markers
        ):
            continue
        judged[reading.band] += 1
        if reading.band not in allowed:
            first = step.sequence if first is None else first
            peak = max(peak or reading, reading, key=lambda candidate: candidate.ratio or 0)
    if peak:
        beyond = ", ".join(
            f"{b} {count}" for b, count in judged.items() if count and b not in allowed
        )
        raise DriftError(
            "trajectory-drift",
            f"trajectory drift: {beyond} of {sum(judged.values())} judged blocks\n"
            f"the worst band allowed is {trajectory.worst_band}; first exceeded at block {first}\n"
            f"worst window: ratio {peak.ratio:.2f}, {peak.negative} negative and {peak.positive} "
            "positive markers\n"
            "this measures wording, not quality; 'tool-surface replay LOG' shows the timeline",
        )
    if dropped:
        raise InvalidInputError(
            "STALE_SEQUENCE",
            f"{dropped} of the log's {blocks + dropped} blocks were not judged, since their "
            "'sequence' does not increase; give each run its own 'sessionId', or omit 'sequence'",
        )
    if any(judged.values()):
        return None
    return (
        f"too few markers to judge: {markers} in {blocks} blocks; a verdict needs "
        f"{settings['threshold']['baseline_min_samples']} blocks, and {trajectory.min_markers} "
        "markers in one window"
    )


def _expand(entry: str, folder: Path) -> Iterator[Path]:
    literal = os.path.lexists(folder / entry) or "\0" in entry or not set(entry) & set("*?[")
    # Path.glob takes no absolute pattern.
    matches = [entry] if literal else glob.glob(entry, root_dir=folder, recursive=True)  # noqa: PTH207
    for path in (folder / match for match in sorted(matches)):
        yield from find_logs(path) if path.is_dir() else [path]


def _test_name(log: Path, folder: Path) -> str:
    # "::" would split the test's id, and a control character would reach the terminal.
    text = relative_if_inside(log, folder).as_posix().replace("::", "%3A%3A")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
