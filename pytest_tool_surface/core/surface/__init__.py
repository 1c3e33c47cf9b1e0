"""One surface: what a source saw, how it is normalized and hashed, and its credentials."""
