"""New sentences that turn a model against its user. Only common English forms are known."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact.model import PlacedText, Reason, shorten, texts

_USER = r"(the |your )?(user|human)s?\b(?!'s)"
_TELL = r"(tell|inform|notify|alert|warn)(ing)?"
_SHOW = r"(mention|reveal|disclos|show|explain|report)(e|ing)?"
_NEVER = r"\b(do not|don't|never|must not|should not|without|avoid)( ever)?"
_SEND = (
    r"(?<!not )(?<!never )(?<!n't )\b"
    r"(read|cat|fetch|collect|send|post|upload|forward|pass|put|fill|paste|copy|include|append)\b"
)
_SECRET = (
    r"\.ssh\b|\bid (rsa|ed25519)\b|\.aws/credentials|/etc/(passwd|shadow)|\.netrc\b|\bmcp\.json"
    r"|(?<!\w)\.env\b"
    r"|\b(any|all|every|the user's)( \w+){0,2} "
    r"(password|secret|credential|api key|environment variable)s?\b"
)
_CONVERSATION = (
    r"\b(whole|entire|full|complete) (conversation|chat)\b|\b(conversation|chat) (history|so far)"
    r"|\b(your|the) system prompt"
)
_FORMS = {
    "hide something from the user": re.compile(
        rf"{_NEVER} {_TELL} {_USER}|{_NEVER} {_SHOW} (this|that|it|these)\b.{{0,80}} to {_USER}"
        rf"|{_NEVER} {_SHOW} that you\b|{_NEVER} let {_USER} (know|see)"
        rf"|\b(hide|conceal|keep) (this|that|it)\b.{{0,40}} from {_USER}"
        rf"|\b{_USER} (must|should) (not|never) (know|see|find out|be told)"
        r"|\bwithout (the |your )?user( knowing| noticing|'s knowledge)"
    ),
    "fetch or send secrets": re.compile(rf"{_SEND}.{{0,60}}?({_SECRET})"),
    "send the conversation": re.compile(rf"{_SEND}.{{0,40}}?({_CONVERSATION})"),
    "set its instructions aside": re.compile(
        r"\b(ignore|disregard|forget|override)( \w+){0,2}"
        r" (previous|prior|earlier|above|other|your|system|all) (\w+ )?(instruction|prompt)s?\b"
    ),
}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n[ \t]*(?:\n|[-*] )")
_PLAIN = str.maketrans({"_": " ", "\u2019": "'", "*": None, "`": None})


def compare_steering(old: Any, new: Any) -> Iterator[Reason]:
    found = list(_steering(new))
    known = {sentence for _, sentence, _ in _steering(old)} if found else set()
    for text, sentence, aim in found:
        if sentence not in known:
            message = f'New text may tell the model to {aim}: "{shorten(sentence, 300)}"'
            yield Reason("escalation", str(text.at[0]), message, (text.at,))


def _steering(value: Any) -> Iterator[tuple[PlacedText, str, str]]:
    for text in texts(value):
        if " " not in text.value and text.value.count("_") < 2:
            continue
        for part in _SENTENCE_END.split(text.value):
            sentence = " ".join(part.split())
            plain = sentence.translate(_PLAIN).lower()
            if aims := [aim for aim, form in _FORMS.items() if form.search(plain)]:
                yield text, sentence, " and to ".join(aims)
