"""Long-term memory, knowledge and rest."""
