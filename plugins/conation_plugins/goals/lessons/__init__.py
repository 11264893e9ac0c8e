"""What picks, feedback, transcripts and labels teach the classifier."""
