import pickle

import pytest

from pytest_tool_surface.core.errors import (
    InvalidInputError,
    SourceError,
    as_ours,
    describe_foreign,
    import_extra,
)


def test_a_sources_own_words_are_in_nothing_that_is_printed():
    error = SourceError("it exited", output="MARKER")
    assert error.as_json() == {"ok": False, "code": "source-failed", "message": "it exited"}
    assert (str(error), error.output) == ("it exited", "MARKER") and "MARKER" not in repr(error)
    assert SourceError("it exited").output == ""


def test_an_error_crosses_processes():
    error = pickle.loads(pickle.dumps(InvalidInputError("INVALID_PLAN", "fix it")))
    assert (error.code, error.message) == ("INVALID_PLAN", "fix it")


def test_a_missing_extra_is_named():
    with pytest.raises(InvalidInputError, match=r"^Serving needs .*\[web\]") as caught:
        import_extra("pytest_tool_surface.absent", "web", "Serving")
    assert caught.value.code == "MISSING_EXTRA"


def test_an_extra_that_fails_to_load_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "broken_extra.py").write_text("raise ImportError('DLL load failed: _core')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InvalidInputError, match=r"installed but .*DLL load failed") as caught:
        import_extra("broken_extra", "web", "Serving")
    assert caught.value.code == "BROKEN_EXTRA"


def raised_through(*paths):
    """An exception that passed line 1 of the first file, line 2 of the second, and so on."""
    frames = [
        compile("\n" * index + "exec(frames.pop(0)) if frames else {}['MARKER']", path, "exec")
        for index, path in enumerate(paths)
    ]
    try:
        exec(frames.pop(0), {"frames": frames})
    except KeyError as error:
        return error.with_traceback(error.__traceback__.tb_next)


@pytest.mark.parametrize(
    ("paths", "place"),
    [
        (["/shop/main.py", "/shop/agent.py"], "agent.py:2"),
        (
            ["/shop/agent.py", "/env/site-packages/sdk.py", pickle.__file__, "<frozen os>"],
            "agent.py:1",
        ),
        ([r"C:\shop\agent.py", r"C:\env\site-packages\sdk.py"], "agent.py:1"),
        (["/env/site-packages/sdk.py", "/env/site-packages/more.py"], "sdk.py:1"),
    ],
)
def test_a_foreign_error_is_placed_at_the_users_last_line(paths, place):
    assert describe_foreign(raised_through(*paths)) == f"KeyError at {place}"


def test_the_standard_library_is_known_on_windows(monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda _: r"C:\Python\Lib")
    error = raised_through(r"C:\shop\agent.py", r"C:\Python\Lib\os.py")
    assert describe_foreign(error) == "KeyError at agent.py:1"


def test_a_foreign_error_that_was_never_raised_has_no_place():
    assert describe_foreign(KeyError("MARKER")) == "KeyError"


def test_a_foreign_error_becomes_ours_without_its_words():
    error = as_ours(raised_through("/shop/agent.py"))
    assert error.code == "INTERNAL_ERROR" and "KeyError at agent.py:1" in error.message
    assert "MARKER" not in repr(error) and as_ours(error) is error
