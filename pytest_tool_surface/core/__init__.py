"""Model, parsing, digests, diff and reports: no I/O, no clock, no pytest."""
