"""A stdio MCP server of both protocol eras. Usage: server.py SCRIPT

SCRIPT is a JSON file, read again for each request but a call. It holds the lists under their keys,
`instructions`, a `pageSize`, and `raw` lines to answer a method with. What the server receives is
appended to the file that `log` names. A call returns `arguments.size` characters.
"""

import json
import sys
from pathlib import Path

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


def read_script():
    return json.loads(Path(sys.argv[1]).read_bytes())


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def write(line):
    sys.stdout.buffer.write(line.encode() + b"\n")
    sys.stdout.buffer.flush()


def result_of(method, params, script):
    if method == "tools/call":
        size = params.get("arguments", {}).get("size")
        text = "x" * size if size else f"ran {params['name']}"
        return {"content": [{"type": "text", "text": text}]}
    if method in LISTS:
        entries, start = script.get(LISTS[method], []), int(params.get("cursor", 0))
        end = start + script.get("pageSize", len(entries))
        more = {"nextCursor": str(end)} if end < len(entries) else {}
        return {LISTS[method]: entries[start:end], **more}
    hello = {
        "capabilities": {
            key: {"listChanged": True} for key in ("tools", "prompts", "resources") if key in script
        },
        **{key: script[key] for key in ["instructions"] if key in script},
    }
    if method == "initialize":
        info = {"name": "shop", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "serverInfo": info, **hello}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], **hello}
    return {} if method == "ping" else None


def answer(request, script):
    method, params = request["method"], request.get("params") or {}
    if method in script.get("raw", ()):
        for line in script["raw"][method]:
            write(line.replace("$ID", json.dumps(request["id"])))
    elif (result := result_of(method, params, script)) is None:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    else:
        if "io.modelcontextprotocol/protocolVersion" in params.get("_meta", ()):
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        send(id=request["id"], result=result)


def main():
    script = read_script()
    for line in sys.stdin.buffer:
        if "log" in script:
            with Path(script["log"]).open("ab") as log:
                log.write(line)
        value = json.loads(line)
        for request in value if isinstance(value, list) else [value]:
            if request.get("method") != "tools/call":
                script = read_script()
            if "id" in request and "method" in request:
                answer(request, script)


if __name__ == "__main__":
    main()
