"""The HTTP API for hosts and supervisors, and the calls of a learner's own page."""
