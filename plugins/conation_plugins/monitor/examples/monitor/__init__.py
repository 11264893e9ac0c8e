"""Three monitors that run on invented data, or on yours."""
