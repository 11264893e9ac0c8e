"""`settle=True`: a message and its inward steps in one call."""

import asyncio

import pytest

from conation import Result
from conation.errors import InputError, NotFoundError
from conation.plugin import Act, Branch, Collection, Guidance, Plugin, hookimpl
from tests.framework.support import WHO

NEEDS_A_SEARCH = "0.99 0.8"


class Watcher(Plugin):
    name = "watcher"

    def start(self):
        self.seen, self.announced, self.on_result = [], [], lambda: None

    @hookimpl
    def perceive(self, turn):
        stored = len(list(self.host.store.conversations.history("default")))
        self.seen.append((stored, [one.policy.action for one in turn.uncommitted]))
        if turn.observation.result:
            self.on_result()

    @hookimpl
    def decided(self, decision):
        self.announced.append(decision)


class Reader(Plugin):
    """After a search, it reads what the search stored."""

    name = "reader"

    @hookimpl
    def propose(self, turn):
        if turn.observation.result:
            yield Act("HOMEOSTATIC_REST", "read", 0.1, [Branch(later_cost=-5)], "it helps")

    @hookimpl
    def perform(self, turn):
        self.found = searches(self.host)
        return Result()


def searches(engine):
    return len(engine.store.records(Collection("searches", "default", "u")))


def gist(decision):
    return decision.policy, decision.candidates, decision.guidance, decision.state.plugins, decision.request


def test_it_decides_as_the_separate_calls_do(engine):
    first = engine.decide(NEEDS_A_SEARCH, session="apart", user="v")
    apart, together = [first, engine.perform(first)], []
    last = engine.decide(NEEDS_A_SEARCH, settle=True, each=together.append, **WHO)
    assert [one.policy.action for one in together] == ["retrieve", "answer"]
    assert list(map(gist, together)) == list(map(gist, apart))
    assert [one.decision for one in engine.history(session="s")] == together
    assert (last, searches(engine)) == (together[-1], 1)
    assert engine.decide("0.99", **WHO).parent == last.id


def test_nothing_is_stored_or_announced_until_the_end(make_bare):
    engine, stored = make_bare(Watcher), []
    engine.decide(NEEDS_A_SEARCH, settle=True, each=lambda one: stored.append(engine.lookup(one.id)), **WHO)
    assert engine.plugin(Watcher).seen == [(0, []), (0, ["retrieve"])]
    assert engine.plugin(Watcher).announced == stored


def test_a_further_step_reads_the_records_of_the_one_before(make_bare):
    engine, made = make_bare(Reader), []
    engine.decide(NEEDS_A_SEARCH, settle=True, each=made.append, **WHO)
    assert [one.policy.action for one in made] == ["retrieve", "read", "answer"]
    assert engine.plugin(Reader).found == searches(engine) == 1


def test_starting_over_does_the_work_once(make_bare):
    engine, made = make_bare(Watcher), []
    earlier, watcher, results = engine.decide("0.99", **WHO), engine.plugin(Watcher), []
    stated = engine.hooks.implementations["perform"][0]
    counted = stated._replace(function=lambda turn: results.append(1) or stated.function(turn))
    engine.hooks.implementations["perform"][0] = counted
    watcher.on_result = lambda: engine.feedback(earlier, success=True)  # only the first changes the session
    engine.decide(NEEDS_A_SEARCH, settle=True, each=made.append, **WHO)
    assert [actions for _, actions in watcher.seen].count(["retrieve"]) == 2
    assert (len(results), searches(engine)) == (1, 1)
    assert watcher.announced == [earlier, *made] == [one.decision for one in engine.history()]
    assert made[-1].guidance.passages[0].text == "found"


@pytest.mark.parametrize("session", ["s", "new"])
def test_work_done_for_a_user_who_is_then_forgotten_is_not_stored(make_bare, session):
    engine, found = make_bare(Watcher), iter(["a secret", "nothing"])
    engine.decide(NEEDS_A_SEARCH, settle=True, **WHO)
    stated, watcher = engine.hooks.implementations["perform"][0], engine.plugin(Watcher)
    engine.hooks.implementations["perform"][0] = stated._replace(
        function=lambda turn: Result(guidance=Guidance(summary=next(found)))
    )

    def forget():
        watcher.on_result = lambda: None
        engine.forget(user="u")

    watcher.on_result = forget
    assert engine.decide(NEEDS_A_SEARCH, settle=True, session=session, user="u").guidance.summary == "nothing"
    assert "a secret" not in str(engine.export(user="u"))


@pytest.mark.parametrize("settled_at_first", [True, False])
def test_a_key_gives_the_same_turn_again(engine, settled_at_first):
    first, again = [], []
    engine.decide(NEEDS_A_SEARCH, key="k", settle=settled_at_first, each=first.append, **WHO)
    last = engine.decide(NEEDS_A_SEARCH, key="k", settle=True, each=again.append, **WHO)
    assert (again[: len(first)], last.policy.action) == (first, "answer")
    assert (len(engine.history()), searches(engine)) == (2, 1)


def test_a_trial_is_settled_and_stores_nothing(make_bare):
    engine = make_bare(Watcher, Reader)
    last = engine.decide(NEEDS_A_SEARCH, settle=True, commit=False, **WHO)
    assert (last.state.performed, last.guidance.passages[0].text) == (["retrieve", "read"], "found")
    assert (engine.history(), searches(engine), engine.plugin(Watcher).announced) == ([], 0, [])
    with pytest.raises(NotFoundError, match="commit=False"):
        engine.report(last, reply="Here it is.")


def test_a_pick_is_settled_and_each_may_be_async(engine):
    made = []

    async def each(decision):
        made.append(decision)

    (offered,) = engine.decide("0.6", **WHO).policy.options
    assert [asyncio.run(engine.achoose(offered, settle=True, each=each, **WHO))] == made


def test_a_bad_each_is_refused_before_anything_is_stored(engine):
    with pytest.raises(InputError, match=r"each: got \[\]"):
        engine.decide("0.99", each=[], **WHO)
    assert engine.history() == []
