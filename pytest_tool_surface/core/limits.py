"""What any input may cost."""

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 128
MAX_TOOLS = 4096
