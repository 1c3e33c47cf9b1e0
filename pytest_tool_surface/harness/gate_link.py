"""The gate of the harness bundle: one request on stdin, one reply on stdout."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import as_ours
from pytest_tool_surface.gate import turns
from pytest_tool_surface.gate.model import Sentence
from pytest_tool_surface.harness.tools import bundle_tools, text_arguments

_CHECKS_SECONDS = 3600  # The bundle waits a minute longer.


def answer(request: dict[str, Any]) -> dict[str, Any]:
    folder = Path(request["cwd"])
    settings_file = folder / request["settings"] if request.get("settings") else None
    agent = turns.Agent(request["session"], folder, settings_file, request["subagent"])
    deadline = time.monotonic() + _CHECKS_SECONDS
    try:
        if request["event"] == "tool":
            return {"value": _call(agent, request, deadline)}
        if request["event"] == "stop":
            decision = turns.stop(agent, deadline)
        else:
            decision = {"start": turns.start, "interrupt": turns.interrupt}[request["event"]](agent)
    except Exception as caught:
        error = as_ours(caught)
        if request["event"] == "tool":
            return {"error": json.dumps(error.as_json())}
        sentence = Sentence(f"This turn is not checked: {error}", "notChecked", (str(error),))
        return {"toUser": [sentence], "topic": "gate"}
    topic = "failed" if decision.failed else "changed" if decision.changed else "gate"
    return {"toAgent": decision.to_agent, "toUser": decision.sentences, "topic": topic}


def _call(agent: turns.Agent, request: dict[str, Any], deadline: float) -> dict[str, Any]:
    tool = request["tool"]
    arguments = text_arguments(request["arguments"], bundle_tools()[tool]["parameters"])
    if tool == "verify":
        from pytest_tool_surface.gate.runner import Supervision
        from pytest_tool_surface.gate.verify import verify_for_agent

        setup = turns.setup_of(agent.parent)
        verification = verify_for_agent(
            setup, arguments.get("only"), Supervision(deadline), read_only=request["readOnly"]
        )
        return verification.as_json() | {"text": verification.as_text()}
    from pytest_tool_surface.engine.api import inspect_json, verify, verify_json
    from pytest_tool_surface.system.workspace import Workspace

    if tool == "dsh_tool_surface_inspect":
        return inspect_json(arguments["manifestJson"])
    if request["readOnly"]:  # A plugin runs outside the sandbox that would stop the write.
        return verify_json(Workspace(agent.folder).read_manifest(arguments["manifestPath"]))
    path, folder = arguments["manifestPath"], arguments["artifactDir"]
    return verify(path, artifact_dir=folder, workspace_root=agent.folder).report


if __name__ == "__main__":
    print(json.dumps(answer(json.loads(sys.stdin.buffer.read()))))
