"""The built-in plugins."""

DEFAULT_PLUGINS = ("goals", "homeostasis", "memory", "persona", "preferences", "procedures", "selectors")
"""These run unless the config turns them off. Any other is not even imported until the config names it."""
