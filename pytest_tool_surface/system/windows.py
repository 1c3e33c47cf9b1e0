"""The Windows API calls that the standard library does not wrap. Import this on Windows only."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402 (the assertion tells mypy to skip the rest on other platforms)
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID, UINT  # noqa: E402

CREATE_SUSPENDED = 0x4

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_JOB_TERMINATE = 0x8
_PROCESS_RIGHTS = 0x1 | 0x100 | 0x800  # Terminate, set quota, and suspend or resume.
_EXCLUSIVE_LOCK = 0x2

# Our own instances: `ctypes.windll` is shared with every other library in the process.
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_ntdll = ctypes.WinDLL("ntdll")


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set_limits", ctypes.c_size_t * 2),
        ("process_limit", DWORD),
        ("affinity", ctypes.c_size_t),
        ("scheduling", DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 4),
    )


def _function(name: str, result: Any, *parameters: Any) -> Any:
    """A kernel32 function that raises `OSError` when it returns zero."""

    def check(value: Any, *_: Any) -> Any:
        if not value:
            raise ctypes.WinError(ctypes.get_last_error())
        return value

    function = _kernel32[name]
    function.restype, function.argtypes, function.errcheck = result, parameters, check
    return function


_close = _function("CloseHandle", BOOL, HANDLE)
_open_process = _function("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_create_job = _function("CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
_open_job = _function("OpenJobObjectW", HANDLE, DWORD, BOOL, LPCWSTR)
_configure_job = _function("SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD)
_assign_to_job = _function("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
_terminate_job = _function("TerminateJobObject", BOOL, HANDLE, UINT)
_lock = _function("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)
_unlock = _function("UnlockFile", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD)


@contextmanager
def job_object(pid: int) -> Iterator[None]:
    """Put a process that was created suspended into a new Job Object, and resume it.

    All its descendants join the job. Windows kills them when the job's handle is closed, which
    also happens if we are killed.
    """
    with ExitStack() as handles:
        job = _create_job(None, _job_name(pid))
        handles.callback(_close, job)
        limits = _ExtendedLimits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        size = ctypes.sizeof(limits)
        _configure_job(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size)
        process = _open_process(_PROCESS_RIGHTS, False, pid)
        handles.callback(_close, process)
        _assign_to_job(job, process)
        # `Popen` closes the handle of the main thread, so `ResumeThread` cannot be used.
        if status := _ntdll.NtResumeProcess(HANDLE(process)):
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))
        yield


def terminate_job(pid: int) -> None:
    """Kill every process in the job that `job_object` made for `pid`."""
    job = _open_job(_JOB_TERMINATE, False, _job_name(pid))
    try:
        _terminate_job(job, 1)
    finally:
        _close(job)


def _job_name(pid: int) -> str:
    return f"tool-surface-{os.getpid()}-{pid}"


@contextmanager
def exclusive_lock(descriptor: int) -> Iterator[None]:
    """Wait for an exclusive lock on a file's first byte. `msvcrt.locking` can only poll."""
    handle = msvcrt.get_osfhandle(descriptor)
    overlapped = (ctypes.c_uint64 * 4)()  # A zeroed OVERLAPPED structure means offset 0.
    _lock(handle, _EXCLUSIVE_LOCK, 0, 1, 0, overlapped)
    try:
        yield
    finally:
        _unlock(handle, 0, 0, 1, 0)


def console_encoding() -> str:
    """The console's code page or, without a console, the one that a new console would have."""
    return f"cp{_kernel32.GetConsoleOutputCP() or _kernel32.GetOEMCP()}"
