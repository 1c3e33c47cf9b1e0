"""The environment of a program that a plan starts.

A variable whose name or value looks like a credential is passed only if the plan names it.
"""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.surface.secrets import (
    PASSED_CREDENTIAL,
    holds_secret,
    is_placeholder,
    is_random,
)
from pytest_tool_surface.system.process import child_environment

# The last word decides, so that TOKEN_LIMIT, AUTH_MODE and MAX_TOKENS remain settings.
_CREDENTIAL_NAME = re.compile(
    r"""
    (?: (?:API|ACCESS|PRIVATE|SECRET|AUTH|APP)KEYS? | TOKEN | SECRETS? | PASSW(?:OR)?DS?
      | PASSPHRASE | CREDENTIALS? | AUTHORIZATION | CONNECTION_?STRING | WEBHOOK(?:_URL)?
      | _PWD | SSHPASS | (?:API|ACCESS|AUTH)_TOKENS | KEY_ID | KEY_BASE | SECRET_ID
      | (?:^|_) (?:KEYS?|PASS|PAT|JWT|AUTH|BEARER|COOKIES?|CREDS?|SAS|SK)
    )
    (?: _?\d+ | _(?:FILE|PATH|SOCK|JSON|B64|BASE64|PEM|VALUE|CONFIG|HEADERS?) )*\Z
    | (?:^|_) (?:API_?KEY|SECRET_KEY|PASSWORD|(?:ACCESS|AUTH|API|BEARER)_TOKEN) _
    """,
    re.VERBOSE,
)
_SWITCH = re.compile(r"(?i)|[01]|true|false|yes|no|on|off|none")
# Shapes that are common in variables. `holds_secret` knows the others.
_CREDENTIAL_VALUE = re.compile(
    r"""
    (?: password | passwd | \bpwd | secret | token | [?&]sig | [?&]key
      | (?:api|account|access|private)[-_]?key ) (?: = | "\s*:\s*" ) [^\s;&"]{4}
    | ://[^\s/:@]{0,200}:[^\s/@]{1,200}@   # A URL with a password.
    | ://[\w.~%-]{20,200}@                 # A URL with a token in place of a user.
    """,
    re.VERBOSE | re.IGNORECASE,
)
# git reads these as one list, and refuses to run if an entry is missing.
_GIT_SETTING = re.compile(r"GIT_CONFIG_(?:COUNT|(?:KEY|VALUE)_\d+)")
# Shorter values, such as "test", occur in other variables by chance.
SHORTEST_KEY = 16


def source_environment(named: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Our environment plus the plan's `env`, and the sorted names of the variables held back."""
    variables = child_environment(named)
    passed = map(str.upper, named) if sys.platform == "win32" else named
    held_back = sorted(_credentials(variables).difference(passed))
    return {name: value for name, value in variables.items() if name not in held_back}, held_back


def note_held_back(error: SourceError, held_back: Sequence[str]) -> SourceError:
    """Add how to pass a variable. Only `--surface-explain` shows the names."""
    if not held_back:
        return error
    note = (
        "environment variables that look like credentials were held back (--surface-explain "
        'lists them); to pass one, add env: {NAME: "${NAME}"} to the source'
    )
    names = f"Held back from the environment: {', '.join(held_back)}"
    return SourceError(
        f"{error.message}; {note}",
        category=error.code,
        output=f"{error.output.rstrip()}\n{names}\n".lstrip("\n"),
    )


def mask_passed_credentials(observation: Observation, source: Source) -> Observation:
    """Replace each credential that the source was given by a mark, which is `secret-material`.

    `source` has its placeholders filled in. The value is gone, so no later step can write it.
    """
    given = {**source.options.get("env", {}), **source.options.get("headers", {})}
    words = [source.target] if isinstance(source.target, str) else source.target
    passed = "\n".join(map(str, [*words, *given.values()]))
    # The last word of a header such as "Bearer TOKEN".
    values = {given[name].strip().rpartition(" ")[2] for name in _credentials(given)}
    used = {name: value for name, value in os.environ.items() if value.strip() in passed}
    values |= {used[name].strip() for name in _credentials(used)}
    secrets = sorted(filter(_is_distinctive, values), key=len, reverse=True)
    if not secrets:
        return observation
    text = original = json.dumps([observation.tools, observation.texts])
    for secret in secrets:
        for spelling in (json.dumps(secret)[1:-1], quote(secret, safe="")):
            text = text.replace(spelling, PASSED_CREDENTIAL)
    if text == original:
        return observation
    try:
        tools, texts = json.loads(text)
    except ValueError:  # It was shown as a number, or as part of one.
        raise SourceError(
            "the tools hold a credential that the plan passes; remove it",
            category="secret-material",
        ) from None
    return replace(observation, tools=tuple(tools), **texts)


def _is_distinctive(value: str) -> bool:
    """A dummy value such as "password" occurs in tool text by chance."""
    is_long = len(value) >= SHORTEST_KEY or (len(value) >= 8 and is_random(value))
    return is_long and not is_placeholder(value) and not _is_path(value)


def _credentials(variables: Mapping[str, str]) -> set[str]:
    """The names of those that hold a credential, or a copy of one."""
    found = {name for name, value in variables.items() if is_named_credential(name, value)}
    keys = [variables[name].strip() for name in found]
    keys = [key for key in keys if len(key) >= SHORTEST_KEY and not _is_path(key)]
    found.update(
        name
        for name, value in variables.items()
        if not _is_path(value)
        and (
            _CREDENTIAL_VALUE.search(value) or holds_secret(value) or any(k in value for k in keys)
        )
    )
    git_settings = set(filter(_GIT_SETTING.fullmatch, variables))
    return found | git_settings if found & git_settings else found


def is_named_credential(name: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) or _GIT_SETTING.fullmatch(name):
        return False
    return _CREDENTIAL_NAME.search(re.sub(r"\W", "_", name.upper())) is not None


def _is_path(value: str) -> bool:
    """A folder's name can look like a key, and programs need PATH, HOME and the like."""
    return re.match(r"/|[A-Za-z]:[\\/]", value) is not None
