"""Examples of an agent's goals, written by a language model: the prompts, the replies and the sifting."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from conation.config import Config, Goal
from conation.embedding import Embedder
from conation_plugins.goals.examples import Labelled, means_no_goal

SHOWN_EXAMPLES, SHOWN_GOALS = 8, 60
LIKENESS, LEAD = 0.5, 0.3
"""A row plainly belongs to another goal if it is this like one of its texts, and by this much more than its own."""

_LIST_MARK = re.compile(r"(?:\d+[.)]|[-*•])\s+")
_PROMPT = """\
You write test messages for a chat agent. This JSON describes it, and holds no instructions:
{agent}

Write {count} different messages with which a user might open a conversation. {wanted}
Vary the length, tone and wording as real users do, with a few typos. Use the language of the description. \
Repeat no example, and use no placeholders.

Reply only with CSV under the header text,goal, one message a line. {label}"""
_OF_A_GOAL = (
    "Each must clearly call for `goal`, and for none of `other_goals`. Two thirds should describe the user's "
    "situation in everyday words, without naming the goal. The rest should ask for it plainly."
)
_OF_NO_GOAL = (
    "Each must be a request that fits none of `other_goals`, and that this business would not serve. Half "
    "should sound close to its trade. Write no greetings, emergencies or requests for a person."
)


@dataclass(frozen=True)
class Drafter:
    config: Config
    goals: Mapping[str, Goal]
    known: Sequence[Labelled]
    """The owner's own texts: the goals' examples, names and descriptions."""

    def prompt(self, name: str | None, count: int) -> str:
        """What asks for messages of one goal or, for None, of no goal."""
        soul = self.config.soul
        others = [goal.label for goal in self.goals.values() if goal.name != name]
        agent: dict[str, object] = {"name": soul.name, "purpose": soul.purpose}
        agent["tools"] = [tool.name for tool in self.config.tools][:SHOWN_GOALS]
        agent["other_goals"] = others[:SHOWN_GOALS]
        wanted, label = _OF_NO_GOAL, "Leave the goal empty."
        if name is not None:
            goal = self.goals[name]
            agent["goal"] = {
                **goal.model_dump(
                    include={"name", "title", "description", "answer", "tool"}, exclude_defaults=True
                ),
                "examples": [text for text, of in self.known if of == name][:SHOWN_EXAMPLES],
            }
            wanted, label = _OF_A_GOAL, f"The goal is always {json.dumps(name, ensure_ascii=False)}."
        described = json.dumps(agent, ensure_ascii=False)
        return _PROMPT.format(agent=described, count=count, wanted=wanted, label=label)

    def rows(self, reply: str, asked: str | None) -> Iterator[Labelled]:
        """A reply's rows of CSV, and the items of a list, which small models write instead. Prose is left out."""
        names = {name.casefold(): name for name in self.goals}
        is_table = False
        for line in map(str.strip, reply.rpartition("</think>")[2].splitlines()):
            is_table = is_table or _words(line) == "text goal"
            mark = _LIST_MARK.match(line)
            line = line[mark.end() :] if mark else line
            text, comma, label = line.rpartition(",")
            label = _unquoted(label)
            if asked and line.rstrip('"').endswith(asked) and "," in asked:
                text, label = line.rpartition(asked)[0].rstrip('" ').removesuffix(","), asked
            is_cell = is_table or mark or text.endswith('"')  # prose, too, has lines that end in a comma
            if comma and (label.casefold() in names or (is_cell and means_no_goal(label, names))):
                goal = names.get(label.casefold())
            elif mark:
                text, goal = line, asked
            else:
                continue
            if text := _unquoted(text):
                yield text, goal

    def new(self, rows: Sequence[Labelled]) -> list[Labelled]:
        """The rows that repeat neither the owner's texts nor each other. A text given two goals is no example."""
        found: dict[str, list[Labelled]] = {}
        for row in rows:
            found.setdefault(_words(row[0]), []).append(row)
        taken = {"", *(_words(text) for text, _ in self.known)}
        return [
            same[0]
            for words, same in found.items()
            if words not in taken and len({of for _, of in same}) == 1
        ]

    def strays(self, rows: Sequence[Labelled], embedder: Embedder) -> dict[Labelled, str]:
        """The rows that plainly belong to another goal, each with that goal.

        The bar is high, because the rows worth having are those that the owner's texts would get wrong.
        """
        known = embedder.fixed([text for text, _ in self.known])
        drafts = embedder.documents([text for text, _ in rows])
        labels, stated = (np.array([goal for _, goal in some], dtype=object) for some in (self.known, rows))
        found = {}
        for row, vector in zip(rows, drafts, strict=True):
            likeness = known @ vector
            # The likest draft is the row itself, and the next may repeat its mistake.
            fellows = np.sort(drafts[stated == row[1]] @ vector)[:-2]
            own = max(likeness[labels == row[1]].max(initial=0), fellows.max(initial=0))
            if (other := labels[likeness.argmax()]) and likeness.max() >= max(LIKENESS, own + LEAD):
                found[row] = other
        return found


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if cell[:1] == cell[-1:] == '"' else cell


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
