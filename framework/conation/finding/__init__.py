"""Finding stored conversations by what happened in them, counting them and reading them."""

from conation.finding.transcripts import Transcript, TranscriptEntry, read_transcript

__all__ = ["Transcript", "TranscriptEntry", "read_transcript"]
