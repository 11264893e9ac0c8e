"""Conation's own questions, and what the replies to them show."""
