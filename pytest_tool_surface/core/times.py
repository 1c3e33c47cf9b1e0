"""Times and dates as people write them, read the same under every locale and time zone."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

TIME_FORM = "a time with its zone, such as 2026-03-01T12:00:00Z"
DATE_FORM = "a real date, year first, such as 2027-03-01"

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
_TIME = re.compile(
    r"(\d{4})[-/]?(\d\d)[-/]?(\d\d)[T ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?"
    r" ?(?:Z|UTC|GMT|([+-])(\d\d)(?::?([0-5]\d))?)",
    re.ASCII | re.IGNORECASE,
)
_MONTHS = "january february march april may june july august september october november december"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:[t ]00:00(?::00)?)?",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4})",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)


def parse_time(text: object) -> int | None:
    """Milliseconds since the epoch, truncated. None unless `text` names exactly one instant."""
    match = _TIME.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, sign, hours, minutes = match.groups()[6:]
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    leap = second == 60
    try:
        zone = timezone(-offset if sign == "-" else offset)
        moment = datetime(year, month, day, hour, minute, second - leap, tzinfo=zone)
        elapsed = moment.astimezone(timezone.utc) - _EPOCH
    except (ValueError, OverflowError):
        return None
    return elapsed // _MILLISECOND + int((fraction or "").ljust(3, "0")[:3])


def parse_date(text: str) -> date | None:
    """None also for 01/03/2027, which is January to some and March to others."""
    if (instant := parse_time(text)) is not None:
        return utc_date(instant)
    for form in _DATES:
        if match := re.fullmatch(form, text.strip().lower(), re.ASCII):
            month = match["month"]
            named = [n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)]
            with suppress(ValueError):
                return date(
                    int(match["year"]), int(named[0] if named else month), int(match["day"])
                )
    return None


def utc_date(instant: int) -> date:
    return (_EPOCH + instant * _MILLISECOND).date()


def format_time(instant: int | None) -> str | None:
    if instant is None:
        return None
    text = (_EPOCH + instant * _MILLISECOND).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")
