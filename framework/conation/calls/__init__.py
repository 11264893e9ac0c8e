"""The way of a call: its arguments are checked, a runner drives it, and the pipeline loads, steps and commits."""
