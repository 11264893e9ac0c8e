"""Measuring an agent: on labelled requests, and on logged decisions."""
