"""Files, git and child processes, each written once."""
