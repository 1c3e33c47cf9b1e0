"""A source's command, URL and variables, as a review may print them.

A review is often posted where others can read it, and any word of a setting could be a password.
So these functions list the forms that are shown, and mask everything else.
"""

import re
from collections.abc import Sequence

from pytest_tool_surface.core.surface.secret_settings import credential_positions

MASK = "***"

_VARIABLE = re.compile(r"\$\{\w+\}")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|[01]?")
_OPTION = re.compile(r"-[A-Za-z]|--[a-z]+(?:-[a-z]+)*")
_PROGRAM = re.compile(r"[\w./\\~-]+")
_FILE = re.compile(r"[\w./\\~-]+\.(?:py|[cm]?[jt]s|sh|jar|exe|jsonl?|toml|ya?ml)")
_PACKAGE = re.compile(r"(?:@[a-z0-9-]+/)?[a-z][a-z0-9._-]*(?:(?:@|==)(?:\d[\d.]*|latest))?")
_RUNNERS = ("npx", "uvx", "uv", "node", "python", "python3", "docker")
_BEFORE_PACKAGE = ("npx", "uvx", "uv", "run", "-y", "--yes", "-m", "--from", "--with", "--package")
_URL = re.compile(r"(?i)(https?://)([^/?#]*)([^?#]*)(.*)", re.DOTALL)
_HOST = re.compile(r"[\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?")
_PATH_SEGMENT = re.compile(r"[a-z]{0,10}|v\d{1,3}")


def mask_value(value: str) -> str:
    """The value of a variable or a header."""
    return value if _VARIABLE.fullmatch(value) or _SWITCH.fullmatch(value) else MASK


def mask_url(url: str) -> str:
    if not (parts := _URL.fullmatch(url)):
        return mask_value(url)
    scheme, host, path, query = parts.groups()
    if "@" in path + query:  # A password may have a slash, so the host's end is not known.
        return scheme + MASK
    login, _, host = host.rpartition("@")
    segments = (part if _PATH_SEGMENT.fullmatch(part) else MASK for part in path.split("/"))
    return "".join(
        [
            scheme,
            f"{MASK}@" if login else "",
            host if _HOST.fullmatch(host) else MASK,
            "/".join(segments),
            query[0] + MASK if query else "",
        ]
    )


def mask_command(words: Sequence[str]) -> str:
    credentials = set(credential_positions(words, {}))
    return " ".join(
        MASK if index in credentials else _mask_word(word, words[index - 1] if index else None)
        for index, word in enumerate(words)
    )


def _mask_word(word: str, previous: str | None) -> str:
    option, equals, value = word.partition("=")
    if _OPTION.fullmatch(option):
        return option + equals + (_mask_word(value, option) if value else "")
    is_shown = (
        word in _RUNNERS
        or _FILE.fullmatch(word)
        or (previous is None and _PROGRAM.fullmatch(word))
        or (previous in _BEFORE_PACKAGE and _PACKAGE.fullmatch(word))
    )
    return word if is_shown else mask_url(word)
