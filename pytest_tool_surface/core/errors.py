"""Every error that we raise.

A message is safe to print: it holds fixed text, counts, digests, surface ids and file positions,
and never quotes input. Another library's exception may quote input, so it is never chained.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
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
    """A file, an argument or the installation is not usable, so nothing could be checked."""


class DriftError(SurfaceError):
    """A surface differs from its lock. No other failure has this type, so xfail can select it."""


class SourceError(SurfaceError):
    """A source gave no usable observation; `code` is the fault's category.

    `output` is the source's own output, which only `--surface-explain` may show.
    """

    def __init__(self, message: str, *, category: str = "source-failed", output: str = ""):
        super().__init__(category, message)
        self.output = output


def usage_error(message: str) -> InvalidInputError:
    return InvalidInputError("USAGE", message)


@contextmanager
def as_source_error(category: str = "source-failed") -> Iterator[None]:
    """Bad input to a source fails that surface, and not the whole lock file."""
    try:
        yield
    except InvalidInputError as error:
        raise SourceError(error.message, category=category) from None


def import_extra(module: str, extra: str, purpose: str, advice: str = "") -> ModuleType:
    """Import an optional dependency, or say why that failed.

    `advice` replaces the usual instruction for installing a missing extra.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        advice = advice or (
            f"install pytest-tool-surface[{extra}], from the path or URL that you installed it from"
        )
        code, problem = "MISSING_EXTRA", f"needs the '{extra}' extra: {advice}"
    except (ImportError, OSError) as error:
        # Such as a DLL that does not load. The text describes the installation, never our input.
        cause = str(error).strip().partition("\n")[0]
        code = "BROKEN_EXTRA"
        problem = (
            f"needs the '{extra}' extra, which is installed but failed to load ({cause}); "
            f'run python -c "import {module}" for the details'
        )
    raise InvalidInputError(code, f"{purpose} {problem}")


def as_ours(error: Exception) -> SurfaceError:
    if isinstance(error, SurfaceError):
        return error
    return SurfaceError("INTERNAL_ERROR", f"{describe_foreign(error)}; please report it")


def describe_foreign(error: BaseException) -> str:
    """The type and location of an exception that is not ours. Its text is not safe to show."""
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
