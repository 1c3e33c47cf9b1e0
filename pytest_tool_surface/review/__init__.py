"""Explaining drift to a person, and approving it."""
