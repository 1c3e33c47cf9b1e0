"""Valid tools, manifests and projects, for a test to change in the one way that it is about."""

import copy
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from pytest_tool_surface.core.compare.judge import CheckOptions, judge
from pytest_tool_surface.core.formats import plan as plan_format
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.lock_writer import observation_entry, salted_document
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.plan import Source, SurfacePlan
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import DEFAULT_SETTINGS, LockFile, Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from pytest_tool_surface.sources.registry import SOURCE_TYPES

DATA = Path(__file__).parent / "data"
DIGESTS = Digests(bytes(range(32)))
THEN = "2026-03-01T12:00:00Z"
JUNIT = ("--junitxml=junit.xml", "-o", "junit_family=xunit1")  # Which has properties on each case.
DIMENSIONS = {"agentScope": "default", "permissionMode": "default", "presentationMode": "native"}


def heavy(*values):
    """One case of a parametrized test that belongs to the heavy tier."""
    return pytest.param(*values, marks=pytest.mark.heavy)


def tool(name="find", description="Find one order.", **fields):
    properties = {"order": {"type": "string", "description": "Its number."}, "limit": {}}
    schema = {"type": "object", "properties": properties, "required": ["order", "limit"]}
    return {"name": name, "description": description, "inputSchema": schema, **fields}


def source(kind, target, **options):
    return Source(SOURCE_TYPES[kind], target, options)


def read_plan(data, name="p.yaml"):
    return plan_format.read_plan(data, name, SOURCE_TYPES)


def v1_manifest(locked, observed=None):
    """Both arguments map a surface id to its tools."""
    return {
        "schemaVersion": 1,
        "proofId": "shop",
        "deployment": {"revision": "r1"},
        "evaluationTime": THEN,
        "policy": {"maxObservationAgeMs": 60_000, "requireStableOrder": True},
        "approvedSurfaces": [
            {
                "surfaceId": name,
                **DIMENSIONS,
                "tools": [_v1_row(*each) for each in enumerate(tools)],
            }
            for name, tools in locked.items()
        ],
        "observations": [
            {
                "surfaceId": name,
                **DIMENSIONS,
                "deploymentRevision": "r1",
                "sequence": 1,
                "recordedAt": THEN,
                "tools": copy.deepcopy(tools),
            }
            for name, tools in (locked if observed is None else observed).items()
        ],
    }


def _v1_row(position, definition):
    row = V1Digests().hash(definition)[0]
    return {"nameHash": row["nameHash"], "schemaHash": row["schemaHash"], "position": position}


def lock(tools, instructions=None, policy=DEFAULT_SETTINGS, **more):
    return make_surface(
        Observation(tuple(tools), instructions), DIGESTS, Dimensions(), Policy(policy, **more)
    )


def stored(readable=False, **locks):
    """The locks as they are read back from a file."""
    document = salted_document(LockFile(DIGESTS), DIGESTS, locks, [], readable=readable)
    return read_lock_file(json.dumps(document))


def v2_manifest(locked, observed=None, **more):
    observations = [
        observation_entry(name, Observation(tuple(copy.deepcopy(tools))), Dimensions())
        for name, tools in (locked if observed is None else observed).items()
    ]
    locks = {name: lock(tools, **more) for name, tools in locked.items()}
    return salted_document(LockFile(DIGESTS), DIGESTS, locks, observations)


def drift(before, after, **more):
    """The categories of locking one list and observing another."""
    return categories_of(lock(before, **more), Observation(tuple(after)))


def categories_of(surface, observation):
    """They must be the same for a private lock and a readable one."""
    private, readable = (
        judge(stored(kind, s=surface), "s", SurfacePlan(), observation, CheckOptions(0))[0]
        for kind in (False, True)
    )
    assert (private.findings, private.notes) == (readable.findings, readable.notes)
    is_identical = private.lock_hash == private.observation_hash
    assert (readable.lock_hash == readable.observation_hash) is is_identical
    return private.categories


_FIRST_LOCKS = {}  # The files that locking left in an empty project, by what was locked.


class Project:
    """A folder that real pytest runs in."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.manifest = self.path / "agent.surface.json"

    def write(self, name, value):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.safe_dump if path.suffix == ".yaml" else json.dumps
        path.write_bytes((value if isinstance(value, str) else dump(value)).encode())
        return path

    def show(self, **surfaces):
        """What the file source of each surface now holds."""
        for name, tools in surfaces.items():
            self.write(f"{name}.json", tools)

    def plan(self, surfaces, **top):
        entries = {
            name: {"source": {"file": f"{name}.json"}, **more} for name, more in surfaces.items()
        }
        self.write("agent.surface.yaml", {"surfaces": entries, **top})

    def plan_fixture(self, conftest):
        """The surface `a` is observed by the fixture `tools`, and any lock was made from it."""
        if self.manifest.exists():
            self.write(self.manifest.name, self.manifest.read_text().replace('"file"', '"fixture"'))
        self.write("conftest.py", conftest)
        self.plan({"a": {"source": {"fixture": "tools"}}})

    def lock(self, **surfaces):
        """Hundreds of tests begin with the same lock, so pytest makes each only once."""
        state = os.environ["XDG_STATE_HOME"]  # Where approval keeps the text.
        key = None if any(self.path.iterdir()) else repr((surfaces, state))
        if key in _FIRST_LOCKS:
            for name, content in _FIRST_LOCKS[key].items():
                self.write(name, content.decode())
            return
        self.show(**surfaces)
        self.plan({name: {} for name in surfaces})
        self.approve().assert_outcomes(passed=len(surfaces))
        if key:
            files = filter(Path.is_file, self.path.rglob("*"))
            _FIRST_LOCKS[key] = {path.relative_to(self.path): path.read_bytes() for path in files}

    def lock_with_folder(self, **surfaces):
        """A version 2 lock, with its text in the folder `approved`."""
        self.lock(**surfaces)
        self.plan({name: {} for name in surfaces}, approvedText="approved")
        for name, shown in surfaces.items():
            text = shown if isinstance(shown, dict) else {"tools": shown}
            self.write(f"approved/agent@{name}.tools.json", text)

    def forget_sources(self):
        """Make the lock one that was approved before locks named their source."""
        document = json.loads(self.manifest.read_bytes())
        for entry in document["approvedSurfaces"]:
            del entry["source"]
        self.write(self.manifest.name, document)

    def run(self, *arguments):
        # The header's list of plugins costs a tenth of a run.
        return self.pytester.runpytest("--no-header", *JUNIT, *arguments)

    def spawn(self, *arguments):
        return self.pytester.runpytest_subprocess(*JUNIT, *arguments)

    def approve(self, *arguments):
        return self.run("--surface-approve", *arguments)

    def explain(self, *arguments):
        output = self.run("--surface-explain", *arguments).stdout.str()
        return output.partition("= what changed =")[2].partition("- generated xml")[0]

    def cases(self):
        tree = ElementTree.parse(self.path / "junit.xml")
        return {case.get("name"): case for case in tree.iter("testcase")}

    def failures(self):
        """The first line of each failure in the last run, by surface."""
        return {
            name: failure.get("message").splitlines()[0]
            for name, case in self.cases().items()
            for failure in case.iter("failure")
        }

    def take_report(self):
        (path,) = self.path.glob("tool-surface-reports/*.json")
        data = path.read_bytes()
        path.unlink()
        return data

    def rows(self, *arguments):
        for old in self.path.glob("tool-surface-reports/*.json"):
            old.unlink()
        self.run(*arguments)
        (manifest,) = json.loads(self.take_report())["manifests"]
        return {row["surfaceId"]: row for row in manifest["surfaces"]}
