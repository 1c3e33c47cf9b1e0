"""Prove that the tools a model is shown are still those that were approved."""
