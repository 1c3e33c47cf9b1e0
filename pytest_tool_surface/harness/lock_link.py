"""The live lock of the harness bundle: one model request on stdin, its verdict on stdout."""

import json
import sys
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.compare.categories import listing
from pytest_tool_surface.core.errors import as_ours
from pytest_tool_surface.gate.model import Sentence
from pytest_tool_surface.runtime.lock import load_lock
from pytest_tool_surface.sources.dsh.names import name_dimensions, presentation_of


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """`problem` is hash-only and may reach the model. `advice` is shown to the user alone."""
    path = Path(request["lock"])
    try:
        surface_id, categories = _compare(path, request)
    except Exception as caught:
        cause = str(as_ours(caught))
        problem = f"The request could not be checked against {path.name}: {cause}."
        advice = f"Restore {path}, or run `tool-surface install dsh` with another --lock."
        return {
            "code": "SURFACE_UNCHECKED",
            "problem": Sentence(problem, "lockUnreadable", (path.name, cause)),
            "advice": Sentence(advice, "restoreLock", (str(path),)),
        }
    if not categories:
        return {"conformant": True}
    drift = listing(categories)
    problem = f"The tools of {surface_id} differ from {path.name}: {drift}."
    advice = (
        f"In {path.parent}, run `pytest --surface-explain` to see the change and "
        "`pytest --surface-approve` to accept it. To refuse it, undo it and start a new "
        "conversation before you approve anything."
    )
    return {
        "code": "SURFACE_DRIFT",
        "problem": Sentence(problem, "drift", (surface_id, path.name, drift)),
        "advice": Sentence(advice, "reviewDrift", (str(path.parent),)),
    }


def _compare(path: Path, request: dict[str, Any]) -> tuple[str, dict[str, int]]:
    presentation = presentation_of({tool["name"] for tool in request["tools"]})
    surface_id = ".".join(
        name_dimensions(request["subagent"], request["preset"], request["permission"], presentation)
    )
    lock = load_lock(path)
    # Declarations kept from earlier requests have no place in the order, so each is checked alone.
    for tools in (request["tools"], *([tool] for tool in request["retained"])):
        # Partial, because a reset or the harness itself may hide tools from one request.
        result = lock.check(surface_id, {"system": request["prompt"], "tools": tools}, partial=True)
        if not result.conformant:
            return surface_id, result.categories
    return surface_id, {}


if __name__ == "__main__":
    print(json.dumps(answer(json.loads(sys.stdin.buffer.read()))))
