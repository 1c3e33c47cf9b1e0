"""Waiting for another process or thread."""

import time


def eventually(probe, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
