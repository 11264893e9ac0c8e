"""The reader: one fitted model of what a message does to the dialogue, and of the goal that it is about."""
