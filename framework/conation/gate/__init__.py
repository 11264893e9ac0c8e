"""The gate: every tool call passes it, whichever host makes the call."""
