"""From a plan, a manifest and their sources to verdicts."""
