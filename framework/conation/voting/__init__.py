"""Votes that any plugin may hold: between modules (`arbiter`), and on what to remember (`gate`, `outliers`)."""
