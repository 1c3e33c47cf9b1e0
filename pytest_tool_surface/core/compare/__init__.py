"""The one comparison of two surfaces, and the verdict that reads it."""
