"""The section around a passage, which reaches the prompt whole and in its order if there is room."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from conation.reading.words import count_tokens, has_question_mark
from conation_plugins.memory.index import Entry, Hit, Index, Query

SINGLED_OUT = 0.75
"""A subsection with this share of its section's chance is what the question is about."""
SPREAD = 0.5
"""With less than this, one word of the section's heading shows that the question is about all of it."""
_STEP = re.compile(r"^\W{0,4}(?:(\d{1,3})[.)]\W|[^\W\d]+ (\d{1,2})(?:[.:)*]| [-–—]|$))", re.MULTILINE)
""""2." or "Step 2" at the start of a line."""
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)]) ")


def in_sections(
    index: Index, hits: Sequence[Hit], query: Query, count: int, room: float, most: float, for_steps: float
) -> list[Hit]:
    """Of the best `count` hits, those that fit in `room` tokens, each widened to its section.

    The very best one's section may take up to `most`, or `for_steps` if it is a how-to.
    """
    kept, given = list[Hit](), set[str]()
    for hit in hits[:count]:
        if hit.entry.key in given:
            continue
        for entries in _surroundings(index, hit, hits, query, room if kept else for_steps):
            whole, keys = _joined(hit.entry, entries), {entry.key for entry in entries}
            size = count_tokens(_body(whole)) + 8
            limit = room if kept else for_steps if len(_STEP.findall(whole.text)) > 2 else most
            if given.isdisjoint(keys) and (size <= limit or (not kept and len(keys) == 1)):
                kept.append(hit._replace(entry=whole))
                room, given = room - size, given | keys
                break
    return kept


def in_order(hits: Sequence[Hit]) -> list[Hit]:
    """The parts of a section that is too long to give whole stand together, as they do in their file."""
    threads = [hit.entry.thread for hit in hits]
    return sorted(hits, key=lambda hit: (threads.index(hit.entry.thread), hit.entry.order))


def _surroundings(
    index: Index, hit: Hit, hits: Sequence[Hit], query: Query, room: float
) -> list[list[Entry]]:
    """What might be given for a hit, the widest first."""
    entry, path = hit.entry, _path(hit.entry)
    section = _run(index, entry, room, lambda a, b: bool(path and a.thread == b.thread) or _counts_on(a, b))
    for above in (path[:-1], path):  # the hit may be one of a how-to's steps, or its introduction
        whole = _run(index, entry, room, partial(_are_under, above))
        if len(whole) > len(section) and _is_meant(index, whole, above, hit, hits, query):
            return [whole, section, [entry]]
    return [section, [entry]]


def _is_meant(
    index: Index, whole: Sequence[Entry], above: list[str], hit: Hit, hits: Sequence[Hit], query: Query
) -> bool:
    """Whether a question is about a section with all its subsections, and not about one of them."""
    titles = list(dict.fromkeys(title for entry in whole for title in _path(entry)[len(above) :][:1]))
    if len(titles) < 2 or any(map(has_question_mark, titles)):
        return False
    steps = [step for title in titles if (step := _STEP.match(title))]
    own, keys = _path(hit.entry)[len(above) :], {entry.key for entry in whole}
    if [step[2] for step in steps[:2]] == ["1", "2"]:  # but "Error 2" is asked about by its number
        return not (own and (step := _STEP.match(own[0])) and step[2] in query.codes)
    shares = [(one.score, one.entry.thread == hit.entry.thread) for one in hits if one.entry.key in keys]
    share = sum(score * is_own for score, is_own in shares) / (sum(s for s, _ in shares) + 1e-9) * bool(own)
    if not above or share > SINGLED_OUT:
        return False
    asked, heading = set(query.terms), set(index.lexicon.terms(above[-1]))
    names_own = (asked - heading).intersection(index.lexicon.terms(" ".join(own)))
    names_whole = len(asked & heading) > (0 if own and share < SPREAD else len(asked) / 2)
    return not names_own and (len(steps) > 1 or names_whole)


def _run(index: Index, entry: Entry, room: float, belong: Callable[[Entry, Entry], bool]) -> list[Entry]:
    """The passages on either side of one, for as long as they belong together, or until they exceed the room."""
    run = [entry]
    for step in (-1, 1):
        while room >= 0:
            edge = run[0 if step < 0 else -1]
            other = index.get(f"{entry.data['source']}#{edge.order + step}")
            if other is None or not belong(*(edge, other)[::step]):
                break
            run, room = [other, *run] if step < 0 else [*run, other], room - count_tokens(_body(other))
    return run


def _counts_on(earlier: Entry, later: Entry) -> bool:
    """Whether a list goes on from one passage to the next, as it may over the pages of a PDF."""
    if _ITEM.match(_body(earlier).rpartition("\n")[2]) and _ITEM.match(_body(later)) and not _path(later):
        return True
    before, after = ([int(a or b) for a, b in _STEP.findall(_body(entry))] for entry in (earlier, later))
    return bool(before and after) and after[0] == before[-1] + 1


def _joined(best: Entry, entries: Sequence[Entry]) -> Entry:
    if len(entries) == 1:
        return best
    above, parts, last = _path(best), [], ""
    while not _are_under(above, *entries):
        above.pop()
    for entry in entries:
        title = " > ".join(_path(entry)[len(above) :])
        parts.append(f"{title}\n{_body(entry)}" if title and title != last else _body(entry))
        last = title
    heading = " > ".join(above)
    return replace(best, text="\n\n".join([heading, *parts]), data={**best.data, "heading": heading})


def _are_under(path: list[str], *entries: Entry) -> bool:
    return all(_path(entry)[: len(path)] == path for entry in entries)


def _path(entry: Entry) -> list[str]:
    return entry.data["heading"].split(" > ") if entry.data["heading"] else []


def _body(entry: Entry) -> str:
    return entry.text[len(entry.data["heading"]) :].lstrip()
