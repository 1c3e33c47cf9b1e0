"""Credentials in settings: the URL and headers of a server, and the words of a command.

Tool text is full of examples, so `secrets` asks for strong evidence. A setting holds real values,
so here a name or a long random word is enough.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from pytest_tool_surface.core.surface.secrets import holds_secret, is_placeholder, is_random

_REDACTED = "<redacted>"
_LOGIN = re.compile(r"(?<=://)([^/?#@:]*)(:[^/?#@]*)?@")
_QUERY_VALUE = re.compile(r"(?<=[?&#;])([^=&#;?]+)=([^&#;]*)")
_PATH_SEGMENT = re.compile(r"(?<=[^/]/)[^/]+")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]{1,15}://[^\s\"']+")
_TOKEN = re.compile(r"[\w=+.~-]{20,}", re.ASCII)
_LONG_RUN = re.compile(r"[a-zA-Z0-9]{12,}")
# `NAME=VALUE`, `--name=VALUE`, a header's `Name: VALUE`, and JSON's `"name": "VALUE"`.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?\s*[=:]\s*["']?(?=(?:(?i:bearer|token) +)?([^\s"',;&}]+))"""
)
# These names also have harmless uses, so the value has to look like a key.
_KEY_NAME = re.compile(r"(?i)(?:^|[-_.])(?:key|pat|pass|pwd|jwt|sig|signature|code)$")
_IDENTIFIER_NAME = re.compile(r"(?i)(?:id|rev|ref|sha|commit|hash|tenant|project|account)s?$")
_FILE = re.compile(r"(?i).+\.(?:py|[cm]?[jt]s|sh|jar|exe|json|toml|ya?ml|txt|env|db|html?)")
# Many servers list their tools once a key is set, whatever it is.
_DUMMY = re.compile(r"(?i)(?:dummy|example|fake|placeholder|test|unused)(?:[-_][a-z]{1,8})?|x")
_VARIABLE = re.compile(r"\$\{\w+(?::-([^}]*))?\}")
_CREDENTIAL_HEADER = re.compile(
    r"secret|passw|passphrase|credential|cookie|token(?!s)|(?:api|access|auth|private)[-_]?key"
    r"|(?:authorization|authentication|signature|assertion|session(?:[-_]?id)?)$"
    r"|(?:^|[-_])(?:auth|bearer|jwt|pass|pat|pin|pwd|sig)$"
)
# These differ in each request, and choose no tool.
_TRACING_HEADER = re.compile(
    r"trace(?:parent|state)|baggage|sentry-trace|.*(?:request|correlation|trace|span)[-_]?id"
)
_SMALL_NUMBERS = re.compile(r"\d{1,4}(?:[-.]\d{1,2}){0,2}")  # A count, a version or a date.
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) ")


def mask_url(url: str) -> str:
    """The URL without its credentials.

    A part that is known to be one is dropped, so that rotating it changes nothing. A long random
    part may be a key or the identity of a server, so its digest takes its place.
    """

    def login(match: re.Match[str]) -> str:
        return f"{_digest_if_token(match[1])}{':' + _REDACTED if _is_set(match[2]) else ''}@"

    def parameter(match: re.Match[str]) -> str:
        named = _is_credential(unquote(match[1]), unquote(match[2]))
        return f"{match[1]}={_REDACTED if named else _digest_if_token(match[2])}"

    path, *rest = re.split(r"(?=[?#])", url, maxsplit=1)
    path = _PATH_SEGMENT.sub(lambda match: _digest_if_token(match[0]), path)
    if (found := _LOGIN.search(path)) and (_is_set(found[2]) or _is_token(found[1])):
        path = _LOGIN.sub(login, path, count=1)
    return path + _QUERY_VALUE.sub(parameter, "".join(rest))


def mask_headers(headers: Iterable[tuple[str, object]]) -> dict[str, str]:
    """The headers that are not credentials, under their names in lower case.

    A value that is not plain words, or whose name ends like `X-Project-Key`, may be a credential or
    a setting, so its digest takes its place.
    """
    kept: dict[str, str] = {}
    for typed, value in headers:
        name, text = typed.lower(), str(value)
        if value is None or _CREDENTIAL_HEADER.search(name) or _TRACING_HEADER.fullmatch(name):
            continue
        if _URL.fullmatch(text):
            text = mask_url(text)
        elif _SCHEME.match(text) or _is_credential(name, text):
            continue
        elif _KEY_NAME.search(name) or any(map(_may_be_key, re.split(r"[\s,;]+", text))):
            text = _digest(text)
        kept[name] = f"{kept[name]}, {text}" if name in kept else text
    return kept


def _may_be_key(word: str) -> bool:
    return is_random(word) and not _SMALL_NUMBERS.fullmatch(word)


def credential_positions(words: Sequence[str], environment: Mapping[str, str]) -> Iterator[int]:
    """The index of each word of a command that seems to hold a credential."""
    # The shell has already expanded a `$API_KEY` that was typed.
    known = [
        value
        for name, value in environment.items()
        if len(value) >= 8 and _is_credential(name, value) and not value.startswith("/")
    ]
    for index, typed in enumerate(words):
        word = _VARIABLE.sub(lambda match: match[1] or "<variable>", typed)
        option = words[index - 1] if index and re.fullmatch(r"--?[\w-]+", words[index - 1]) else ""
        pairs = [(option, word), *_ASSIGNMENT.findall(_URL.sub("", word))]
        if (
            holds_secret(word)
            or any(value in word for value in known)
            or any(_has_key(url) for url in _URL.findall(word))
            or any(_is_credential(name.lstrip("-"), value) for name, value in pairs)
            or (_is_token(word) and "=" not in word[:-2] and not _IDENTIFIER_NAME.search(option))
        ):
            yield index


def _has_key(url: str) -> bool:
    # A package's URL is pinned by a commit or a checksum, which is no secret.
    if url.startswith("git+") or re.search(r"\.(whl|tgz|gz|zip)(#|$)", url):
        url = "/".join(url.split("/")[:3])
    return mask_url(url) != url


def _is_credential(name: str, value: str) -> bool:
    if value.startswith("-") or name.startswith("no-") or _DUMMY.fullmatch(value):
        return False
    names = [name, "token"] if _KEY_NAME.search(name) else [name]
    return holds_secret(dict.fromkeys(names, value)) and not _FILE.fullmatch(value)


def _is_set(password: str | None) -> bool:
    return password is not None and not is_placeholder(password[1:])


def _is_token(text: str) -> bool:
    return bool(
        _TOKEN.fullmatch(text)
        and not all(run.isalpha() for run in _LONG_RUN.findall(text))
        and is_random(text)
        and not _FILE.fullmatch(text)
    )


def _digest_if_token(text: str) -> str:
    return _digest(text) if _is_token(unquote(text)) or holds_secret(text) else text


def _digest(text: str) -> str:
    return f"<sha256-{hashlib.sha256(text.encode('utf-8', 'replace')).hexdigest()[:16]}>"
