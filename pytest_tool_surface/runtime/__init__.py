"""Holding a running program to a lock file. Nothing here imports pytest."""
