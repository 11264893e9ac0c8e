"""Chooses what a learner should do next."""
