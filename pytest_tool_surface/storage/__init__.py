"""Safe reads, and atomic and content-addressed writes."""
