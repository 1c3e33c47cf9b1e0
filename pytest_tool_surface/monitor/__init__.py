"""The monitor: measures the wording of a model's reasoning."""
