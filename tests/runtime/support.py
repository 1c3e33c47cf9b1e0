"""A guarded server, and the least of a host to talk to it."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from pytest_tool_surface.core.formats.lock_writer import salted_document
from pytest_tool_surface.core.surface.model import LockFile, Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from tests.builders import DIGESTS

CLI = [sys.executable, "-m", "pytest_tool_surface"]
SERVER = Path(__file__).with_name("server.py")
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


class Shop:
    """The lock file and the script of a server, in one folder."""

    def __init__(self, folder, readable=False):
        self.folder, self.readable = folder, readable
        self.lock_file, self.log = folder / "shop.surface.json", folder / "received.jsonl"
        self.script = folder / "script.json"
        self.server = [sys.executable, "-S", str(SERVER), str(self.script)]

    def approve(self, tools, instructions=None, policy=None, **more):
        observation = Observation(tuple(tools), instructions, **more)
        surface = make_surface(observation, DIGESTS, Dimensions(), policy or Policy())
        locks = {"shop": surface}
        document = salted_document(LockFile(DIGESTS), DIGESTS, locks, [], readable=self.readable)
        self.lock_file.write_text(json.dumps(document))

    def serve(self, tools, *, logged=True, **script):
        log = {"log": str(self.log)} if logged else {}
        self.script.write_text(json.dumps({"tools": tools, **log, **script}))

    def guarded(self, *options, server=None):
        lock = ("--lock", str(self.lock_file), "--surface", "shop")
        return [*CLI, "guard", *lock, *options, "--", *(server or self.server)]

    def received(self):
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]

    def calls(self):
        messages = [message for message in self.received() if isinstance(message, dict)]
        return [m["params"]["name"] for m in messages if m.get("method") == "tools/call"]


class Host:
    def __init__(self, write_line, read_line, stateless, process=None):
        self._write_line, self._read_line = write_line, read_line
        self.process, self.stateless = process, stateless
        self.output = []  # Each line that it read.
        self.stderr = None  # Once the session has ended.
        self._ids = count(1)

    def write(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        self._write_line(line)

    def read(self):
        self.output.append(self._read_line())
        return json.loads(self.output[-1])

    def ask(self, method, **params):
        params |= {"_meta": STATELESS} if self.stateless else {}
        self.write({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params})
        while "method" in (reply := self.read()):
            pass
        return reply

    def open(self):
        """The instructions."""
        if self.stateless:
            return self.ask("server/discover")["result"].get("instructions")
        client = {"capabilities": {"roots": {}}, "clientInfo": {"name": "host", "version": "1"}}
        hello = self.ask("initialize", protocolVersion="2025-11-25", **client)["result"]
        self.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return hello.get("instructions")

    def names(self, method="tools/list", key="tools"):
        names, params = [], {}
        while True:
            result = self.ask(method, **params)["result"]
            names += [entry["name"] for entry in result[key]]
            if "nextCursor" not in result:
                return names
            params = {"cursor": result["nextCursor"]}

    def can_call(self, name):
        return "result" in self.ask("tools/call", name=name)


@contextmanager
def hosting(command, stateless=False, seconds=120, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, **options) as process:

        def write_line(line):
            process.stdin.write(line)
            process.stdin.flush()

        deadline = threading.Timer(seconds, process.kill)
        deadline.start()
        try:
            yield (host := Host(write_line, process.stdout.readline, stateless, process))
            rest, stderr = process.communicate()
            host.output += rest.splitlines(keepends=True)
            host.stderr = stderr.decode()
        finally:
            deadline.cancel()
            process.kill()
