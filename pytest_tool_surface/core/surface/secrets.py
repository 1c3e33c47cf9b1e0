"""Credentials in tool text: strings shaped like one, and values held under a name for one."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from json.encoder import encode_basestring as quote
from typing import Any

from pytest_tool_surface.core.pointers import Path

# What stands for the value of a credential that a program was given, and then showed.
PASSED_CREDENTIAL = "<passed-credential>"

# No repetition here may be ambiguous, or one short string could take hours to match.
_PLACEHOLDER = re.compile(
    r"(?i:[\W_]*|[<\[{].*[>\]}]|\$\{?\w+\}?|%\w+%|string|none|null|redacted"
    r"|(?:[\w-]*[-_])?(?:x{4,}|\*+|\.\.\.)|(?:\w+[-_ ])?your[a-z_ -]+)"
    r"|[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|HERE)"  # A variable's name.
    r"|(?:~|\.\.?)/[\w./-]+|[\w./-]+\.(?:json|pem|key|ya?ml)"  # Where one is kept.
)
_TECHNICAL = re.compile(
    r"(?i)oauth2?|base64(?:url)?|(?:rfc|sha|[ehr]s)\d{1,4}|v\d|authentication|authorization"
)
_WORD = re.compile(r"[A-Z]{0,2}[a-z]{1,15}(?:[A-Z][a-z]{2,15})*|[A-Z]{0,8}")
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(?:-----END [^\n]*|\Z)"
_MASK = "(a line that holds a credential is not shown)"


def is_random(text: str) -> bool:
    """Neither words nor a placeholder."""
    words = re.split(r"[-_./]", _TECHNICAL.sub("", text))
    return not (all(map(_WORD.fullmatch, words)) or is_placeholder(text))


def is_placeholder(text: str) -> bool:
    return len(text) < 200 and _PLACEHOLDER.fullmatch(text) is not None


def _is_login(text: str) -> bool:
    with suppress(ValueError):
        user, _, password = base64.b64decode(text + "==").decode("ascii").partition(":")
        return bool(password) and (user + password).isprintable()
    return False


def _is_url_password(text: str) -> bool:
    user, _, password = text.partition(":")
    stands_in = re.fullmatch("(?i)(my|the)?_?(password|pass|pwd|secret|token)", password)
    return not (stands_in or password == user or is_placeholder(password))


def _is_url_key(text: str) -> bool:
    mixed = re.search("[0-9]", text) and re.search("[a-zA-Z]", text)
    return bool(mixed) and "/" not in text and is_random(text)


# A match is a credential if its group passes the test beside it. Most runs need none of these, so
# they are compiled on first use.
_SHAPES: list[tuple[str, Callable[[str], bool]]] = [
    (r"(?i)\bbearer\s+([\w.~+/-]{12,})", is_random),
    (r"(?i)\bbasic\s+([a-z0-9+/]{8,}=*)", _is_login),
    (r"(?<![A-Za-z0-9])(?<![A-Za-z0-9][-_])(?i:sk)[-_]([\w-]{12,})", is_random),
    (
        r"(?i)(?<![a-z0-9])(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|sk-(?:ant|proj)-"
        r"|[rs]k_(?:live|test)_)([\w-]{12,})",
        lambda text: not is_placeholder(text),
    ),
    (r"\b(?:hf_|npm_|gsk_|xai-)([A-Za-z0-9]{30,})", is_random),
    # The keys in AWS's own documentation end so.
    (r"\b(A[KS]IA[A-Z0-9]{16}\b(?<!EXAMPLE)|AIza[\w-]{35})", bool),
    (r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{3,}\.)", bool),
    (f"({PASSED_CREDENTIAL})", bool),
    (r"(?i)(-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY)", bool),
    (r"://([^\s/:@?\[]{0,200}:(?!\d+[?#])[^\s/@]{1,200})@(?!sha\d)", _is_url_password),
    (
        r"(?i)[?&](?:\w{0,20}api[-_]?key|(?:access_|auth_)?token|(?:client_)?secret|key)="
        r"([\w.~+/%-]{20,})",
        _is_url_key,
    ),
]

# Any value under one of these names is a credential.
_CERTAIN = re.compile(
    r"(?:passw(?:or)?d|passphrase|secret|(?:api|private|secret|access)_?key"
    r"|(?:access|refresh|auth|api|bearer|session)_?token)\Z"
)
# These also name modes, coins and cursors, so the value has to look the part.
_POSSIBLE = re.compile(r"(?:^|_)(?:token|auth|authorization|cookie|credentials?)\Z")
_CURSOR = re.compile(r"(?:page|next|continuation|pagination|sync|cursor)_token\Z")
_SETTING = re.compile(r"[a-z]{0,15}(?:[A-Z][a-z]{2,15})*|[A-Z]{0,8}")
_FLAG = re.compile(r"(?:is|has|use|with|requires?|include|show|hide|mask|max|min)_")
_VALUE_KEYWORDS = ("default", "const", "example", "examples")
_NAME_LISTS = ("dependentRequired", "dependencies")

# JSON in which none of these is found holds nothing that the rules above would find. A pattern
# that begins with one literal character is searched for far more quickly than any other.
_SK = rb"(?<=[^a-z]sk.)|(?<=\\.sk.)|(?<=\\u....sk.)"
_LOWER_CASE_HINTS = [
    re.compile(pattern).search
    for pattern in (
        rb"b(?:earer|asic)[ \\]",
        rb"=(?:(?<=key=)|(?<=token=)|(?<=secret=))",
        rb"-(?:%s|(?<=pat-)|(?<=xox.-)|(?<=xai-)|(?<=sk-)(?:ant|proj)|----begin)" % _SK,
        rb"_(?<=[kpousrtfm]_)(?:%s|(?<=gh._)|(?<=pat_)|(?:live|test)_|[a-z0-9]{30})" % _SK,
        rb':(?<=[dethnlsy]":)(?:(?<=word":)|(?<=sswd":)|(?<=rase":)|(?<=cret":)|(?<=key":)'
        rb'|(?<=oken":)|(?<=auth":)|(?<=zation":)|(?<=okie":)|(?<=tial":)|(?<=tials":))',
    )
]
_CAPITAL_HINT = re.compile(rb"I(?:(?<=A[KS]I)A|(?<=AI)za)").search


def may_hold_secret(text: bytes) -> bool:
    """False only if `secret_paths` would find nothing in the value that has this compact JSON."""
    lower = text.lower()
    for hint in _LOWER_CASE_HINTS:
        if hint(lower):
            return True
    return (
        (b"@" in text and b"://" in text)
        or (b"<" in text and PASSED_CREDENTIAL.encode() in text)
        or (b"J" in text and b"eyJ" in text)
        or (b"I" in text and _CAPITAL_HINT(text) is not None)
    )


def holds_secret(value: Any) -> bool:
    return next(secret_paths(value), None) is not None


def secret_paths(value: Any, path: Path = ()) -> Iterator[Path]:
    """Where credentials are. A path stops short of a key that is itself one."""
    if isinstance(value, str):
        if _is_shaped(value):
            yield path
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from secret_paths(item, (*path, index))
    elif isinstance(value, dict):
        lists_names = bool(path) and path[-1] in _NAME_LISTS
        for key, member in value.items():
            if _is_shaped_key(key):
                yield path
            elif not lists_names and _is_named(key, member):
                yield (*path, key)
            else:
                yield from secret_paths(member, (*path, key))


@lru_cache(4096)  # Schemas repeat the same few keywords and names.
def _is_shaped_key(key: str) -> bool:
    return _is_shaped(key)


def _is_shaped(text: str) -> bool:
    quoted = quote(text).encode(errors="replace")
    return len(text) > 7 and may_hold_secret(quoted) and has_credential_shape(text)


def has_credential_shape(text: str) -> bool:
    return any(any(map(test, re.findall(shape, text, re.ASCII))) for shape, test in _SHAPES)


def _is_named(key: str, member: Any) -> bool:
    test = _value_test(key[-64:])
    return test is not None and any(map(test, _values(member)))


@lru_cache(4096)
def _value_test(key: str) -> Callable[[Any], bool] | None:
    """How to tell whether a value under this key is a credential, if it can be one."""
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", key).lower()
    if _FLAG.match(name):
        return None
    if _CERTAIN.search(name):
        return _is_filled
    return _is_opaque if _POSSIBLE.search(name) and not _CURSOR.search(name) else None


def _values(member: Any) -> Iterator[Any]:
    """The values given for a name: directly, in a list, or by the schema of that parameter."""
    if isinstance(member, list):
        yield from (item for item in member if not isinstance(item, dict | list))
    elif isinstance(member, dict):
        for keyword in _VALUE_KEYWORDS:
            yield from _values(member.get(keyword))
        for keyword in ("anyOf", "oneOf", "allOf"):
            for option in member[keyword] if isinstance(member.get(keyword), list) else ():
                yield from _values(option)
    else:
        yield member


def _is_filled(value: Any) -> bool:
    return not is_placeholder(value) if isinstance(value, str) else _is_pin(value)


def _is_pin(value: Any) -> bool:
    return type(value) is int and value >= 1000


def _is_opaque(value: Any) -> bool:
    if not isinstance(value, str) or len(value) < 8 or is_placeholder(value):
        return False
    words = re.split("[-_]", _TECHNICAL.sub("", value[:200]))
    one_case = value.isupper() or not any(word.isupper() for word in words)
    return " " not in value and not (one_case and all(map(_SETTING.fullmatch, words)))


def mask_credentials(text: str) -> str:
    """For text that is not a tool's, such as a source's output."""
    if not holds_secret(text):
        return text
    # The lines of a private key look like nothing in particular.
    text = re.sub(_PRIVATE_KEY, _MASK, text)
    return "\n".join(_MASK if holds_secret(line) else line for line in text.split("\n"))
