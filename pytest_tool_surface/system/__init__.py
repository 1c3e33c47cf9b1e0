"""Paths, files, git, the clock and child processes, each written once."""
