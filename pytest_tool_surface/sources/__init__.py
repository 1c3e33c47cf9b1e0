"""Recorders: each turns something that runs, or was saved, into observations."""
