"""Finding stored conversations by what happened in them, counting them and reading them."""

from conation.finding.finder import Finder
from conation.finding.lists import ConversationCount, Filter, FoundConversation
from conation.finding.overview import DayTotals, GoalTotals, Overview, Totals
from conation.finding.transcripts import Transcript, TranscriptEntry
from conation.store.marks import Mark

__all__ = [
    "ConversationCount",
    "DayTotals",
    "Filter",
    "Finder",
    "FoundConversation",
    "GoalTotals",
    "Mark",
    "Overview",
    "Totals",
    "Transcript",
    "TranscriptEntry",
]
