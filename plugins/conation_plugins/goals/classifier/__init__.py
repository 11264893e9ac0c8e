"""The classifier: which goal a request is for, from the examples."""
