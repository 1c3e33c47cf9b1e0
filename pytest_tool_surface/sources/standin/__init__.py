"""A model on loopback that answers every request with text, and notes the tools it was shown."""
