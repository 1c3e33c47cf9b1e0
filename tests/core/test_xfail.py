from datetime import date

import pytest

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.verdict import Verdict, evaluate_xfail
from pytest_tool_surface.core.plan import Xfail

LAST = date(2027, 3, 1)
EXCUSED = frozenset({"tool-added", "tool-removed"})


def ruling(categories, until=LAST, today=LAST):
    verdict = Verdict("s", frozenset(map(Finding, categories)))
    return evaluate_xfail(Xfail("moving", EXCUSED, until), verdict, today)


def test_it_excuses_its_categories_through_its_last_day():
    assert ruling(["tool-added"]) == (True, "moving (until 2027-03-01)")
    assert ruling(EXCUSED, None, date.max) == (True, "moving")


@pytest.mark.parametrize(
    ("categories", "today", "cause"),
    [
        ([], LAST, "conforms"),
        (["tool-added"], date(2027, 3, 2), "ended on 2027-03-01"),
        (
            ["secret-material", "tool-added", "order-changed"],
            LAST,
            "excuse order-changed, secret-material",
        ),
    ],
)
def test_anything_else_fails_with_its_cause(categories, today, cause):
    excused, why = ruling(categories, today=today)
    assert not excused and cause in why
