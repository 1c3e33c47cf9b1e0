"""Every error that we raise.

A message is safe to print: fixed words, counts, digests, surface ids and file positions. It never
quotes input, and a foreign exception, which may, is translated rather than chained.
"""

import importlib
from types import ModuleType


class SurfaceError(Exception):
    """The base of our errors. `code` is for programs, `message` for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def as_json(self) -> dict[str, object]:
        return {"ok": False, "code": self.code, "message": self.message}


class InvalidInputError(SurfaceError):
    """A file, an argument or the installation is not usable, so nothing could be judged."""


class DriftError(SurfaceError):
    """A surface differs from its lock. Faults are never this type, so an xfail can tell."""


class SourceError(SurfaceError):
    """A source gave no usable observation; `code` is the fault's category.

    `withheld` is the source's own words, which only `--surface-explain` may show.
    """

    def __init__(self, message: str, *, category: str = "source-failed", withheld: str = ""):
        super().__init__(category, message)
        self.withheld = withheld


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InvalidInputError(
            "MISSING_EXTRA",
            f"{purpose} needs the '{extra}' extra: install pytest-tool-surface[{extra}], from "
            "the path or URL that you installed it from",
        ) from None


def as_ours(error: Exception) -> SurfaceError:
    if isinstance(error, SurfaceError):
        return error
    return SurfaceError("INTERNAL_ERROR", f"{describe_foreign(error)}; please report it")


def describe_foreign(error: BaseException) -> str:
    """An exception's type and place: all that can be shown of one that is not ours."""
    import sysconfig

    trace, place = error.__traceback__, ""
    standard = (sysconfig.get_path("stdlib").replace("\\", "/"), "<frozen ")
    while trace is not None:
        path = trace.tb_frame.f_code.co_filename.replace("\\", "/")
        # The last line of the user's own code says more than a library's.
        if not place or not ("-packages/" in path or path.startswith(standard)):
            place = f" at {path.rpartition('/')[2]}:{trace.tb_lineno}"
        trace = trace.tb_next
    return type(error).__name__ + place
