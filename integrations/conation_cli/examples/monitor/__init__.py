"""Three monitors that run on generated data."""
