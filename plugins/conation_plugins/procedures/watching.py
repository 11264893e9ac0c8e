"""What one conversation shows about one tool: where the model got its arguments, and when it did not call it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from conation_plugins.procedures.procedure import Frozen
from conation_plugins.procedures.scene import Fate, Part, Scene, Way, key_of
from conation_plugins.procedures.sources import Source

NEVER, LATER, NOW = range(3)
MAX_TRIALS = 200
MAX_WAYS, MAX_SOURCES = 3, 6


class Sighting(NamedTuple):
    """A call that was wanted, and whose arguments were all in the conversation."""

    way: Way
    standing: frozenset[str]
    numbers: tuple[str, ...]


class Trial(NamedTuple):
    """Calls that could have been made, with the same signs and the same outcome."""

    signs: tuple[int, ...]
    """Places in the watch's `signs`."""
    standing: int
    """A place in its `standings`."""
    outcome: int
    times: int


class Watch(Frozen):
    sightings: list[Sighting] = []
    signs: list[str] = []
    standings: list[frozenset[str]] = []
    trials: list[Trial] = []
    early: list[list[Fate]] = []
    """What came of the routine's own calls, in the rounds in which it made them."""


def sightings(scene: Scene, tool: str) -> list[Sighting]:
    seen, events, fated = [], scene.events, scene.fates
    for index, event in enumerate(events):
        if event.name == tool and event.success and fated.get(index, "used") == "used":
            start = next(
                at for at, other in enumerate(events) if other.role == "tool" and other.step == event.step
            )
            if (way := scene.explain(start, event.arguments)) is not None:
                numbers = tuple(name for name, value in event.arguments.items() if type(value) is int)
                seen.append(Sighting(way, scene.standing(start, event.arguments), numbers))
    return list(dict.fromkeys(seen))


def common_ways(runs: Iterable[Sequence[Sighting]], least: int) -> list[Way]:
    """The ways, with the sources, that at least so many runs show, and a fair share of them."""
    forms, sources = Counter[tuple[tuple[str, ...], ...]](), Counter[tuple[tuple[str, ...], Source]]()
    for run in runs:
        forms.update(sorted({tuple(part.arguments for part in one.way) for one in run}))
        sources.update(sorted({(p.arguments, s) for one in run for p in one.way for s in p.sources}))
    ways, most = [], max(forms.values(), default=0)
    for form, count in forms.most_common(MAX_WAYS):
        usual = [pair for pair, times in sources.most_common() if times >= max(least, count / 10)]
        way = tuple(
            Part(names, tuple([s for own, s in usual if own == names][:MAX_SOURCES])) for names in form
        )
        if count >= max(least, most / 4) and all(part.sources for part in way):
            ways.append(way)
    return ways


def watch(scene: Scene, tool: str, ways: Sequence[Way], seen: list[Sighting]) -> Watch:
    """Try the ways before each of the agent's steps, against what it went on to do."""
    events, fated, rounds = scene.events, scene.fates, dict[int, list[Fate]]()
    for index, fate in sorted(fated.items()):
        if events[index].name == tool:
            rounds.setdefault(events[index].step, []).append(fate)
    made = {key: index for index, key in reversed(list(enumerate(scene.keys))) if key[0] == tool}
    trials = Counter[tuple[frozenset[str], frozenset[str], int]]()
    for end in range(1, len(events)):
        if events[end].role == "user" or events[end].step == events[end - 1].step:
            continue
        found = [candidate for way in ways for candidate in scene.candidates(end, tool, way)]
        for arguments, signs, _ in found:
            at, standing = made.get(key_of(tool, arguments)), scene.standing(end, arguments)
            if at is None or fated.get(at, "used") != "used":
                trials[signs, standing, NEVER] += 1
            else:
                is_later = any(event.role == "user" for event in events[end:at])
                trials[signs, standing, LATER if is_later else NOW] += 1
    kept = list(trials.items())[:MAX_TRIALS]
    places = {sign: at for at, sign in enumerate(sorted({s for (signs, _, _), _ in kept for s in signs}))}
    standings = list(dict.fromkeys(standing for (_, standing, _), _ in kept))
    return Watch(
        sightings=seen,
        signs=list(places),
        standings=standings,
        trials=[
            Trial(tuple(sorted(map(places.__getitem__, signs))), standings.index(standing), outcome, times)
            for (signs, standing, outcome), times in kept
        ],
        early=list(rounds.values()),
    )
