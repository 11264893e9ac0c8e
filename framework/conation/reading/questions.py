"""Whether a message is a question. Load it with `language.load("questions.yaml", Phrasing)`."""

from __future__ import annotations

from re import Pattern

from conation.config.base import Settings
from conation.reading.words import has_question_mark


class Phrasing(Settings):
    opens_question: Pattern[str]
    later_question: Pattern[str]
    polite_order: Pattern[str]

    def is_question(self, text: str) -> bool:
        return bool(
            has_question_mark(text) or self.opens_question.match(text) or self.later_question.search(text)
        )

    def seeks_information(self, text: str) -> bool:
        """Whether it is a question, other than a polite order such as "can you cancel it?"."""
        return self.is_question(text) and not self.polite_order.search(text)
