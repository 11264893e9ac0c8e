"""The simulated study that compares selectors."""
