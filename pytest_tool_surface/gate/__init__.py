"""The gate: holds an agent's turn until the project's checks pass."""
