"""One module a command. Each exposes `app` and imports only typer and the stdlib at module level."""
