"""All that decides an ID or a pin, and nothing else. It is frozen: see docs/format.md."""
