"""Playing logged conversations again, to find the turns that a changed config decides differently."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from conation.config import Config
from conation.decision import Decision, LoggedDecision, Policy
from conation.embedding import Embeddings
from conation.engine import Engine
from conation.evaluation.log import LoggedTurn, logged_turns
from conation.evaluation.trial import answer_questions, trial_engine, true_pick, without_chance


@dataclass(frozen=True)
class ReplayedTurn:
    """A logged turn, and the first reply to it before and after the change."""

    logged: LoggedTurn
    before: Decision
    after: Decision

    @property
    def differs(self) -> bool:
        return move(self.before.policy) != move(self.after.policy)

    @property
    def verdict(self) -> str | None:
        """`better` or `worse`, where feedback shows what the right answer was."""
        feedback, logged = self.logged.feedback, self.logged.reply.policy
        right = feedback and (feedback.goal or (logged.goal if feedback.success else None))
        if not right:
            return None
        was, now = _merit(self.before.policy, right), _merit(self.after.policy, right)
        return None if was == now else "better" if now > was else "worse"


def _merit(policy: Policy, right: str) -> int:
    """The right answer beats a question that offers it, which beats any other move but a wrong answer."""
    if policy.action == "answer":
        return 3 if policy.goal == right else 0
    return 2 if right in policy.options else 1


def move(policy: Policy) -> tuple[object, ...]:
    """What two policies share if the user could not tell them apart."""
    about = policy.about if policy.action == "answer" else None
    return policy.action, policy.goal, about, sorted(policy.options), policy.replies


def whole_conversations(log: Iterable[LoggedDecision]) -> list[LoggedTurn]:
    """The turns of the conversations whose start is in the log."""
    begun: set[str] = set()
    turns = []
    for turn in logged_turns(log):
        if turn.first.parent is None:
            begun.add(turn.first.session)
        if turn.first.session in begun:
            turns.append(turn)
    return turns


def replay_turns(
    config: Config,
    turns: Sequence[LoggedTurn],
    *,
    against: Config | None = None,
    embedder: Embeddings | None = None,
    judge: Any = None,
) -> Iterator[ReplayedTurn]:
    """Show an agent the logged turns, and set its replies beside the logged ones or those of the agent `against`.

    A pick from a menu that one of the two did not show is left out.
    """
    replies = _play(config, turns, embedder, judge)
    earlier = _play(against, turns, embedder, judge) if against else (turn.reply for turn in turns)
    for turn, before, after in zip(turns, earlier, replies, strict=True):
        if before is not None and after is not None:
            yield ReplayedTurn(turn, before, after)


def _play(
    config: Config, turns: Sequence[LoggedTurn], embedder: Embeddings | None, judge: Any
) -> Iterator[Decision | None]:
    """The agent learns as it goes, on the log's own clock, so that an unchanged one decides as it did."""
    now, last = 0.0, dict[str, tuple[LoggedTurn, Decision]]()
    shadow = bool(turns) and all(turn.first.shadow for turn in turns)
    with trial_engine(
        without_chance(config),
        embedder,
        judge=judge,
        clock=lambda: now,
        learning=config.learning,
        shadow=shadow,
    ) as engine:
        for turn in turns:
            now, session = turn.first.at.timestamp(), turn.first.session
            first = _respond(engine, turn, *last.get(session, (None, None)))
            yield first
            reply = first or last[session][1]
            if turn.reply.policy.action != "ask" and not reply.shadow:
                # The logged user was not asked these questions, and would have picked the goal that they got.
                wanted = (turn.feedback and turn.feedback.goal) or turn.reply.policy.goal
                reply = answer_questions(engine, reply, partial(true_pick, config, wanted=[wanted]))[-1]
            if report := turn.entries[-1].report:
                engine.report(reply, **report.model_dump())
            if turn.feedback and (
                turn.feedback.goal in engine.goals or reply.policy.goal == turn.reply.policy.goal
            ):
                goal = turn.feedback.goal if turn.feedback.goal in engine.goals else None
                engine.feedback(reply, success=turn.feedback.success, goal=goal)
            last[session] = turn, reply


def _respond(
    engine: Engine, turn: LoggedTurn, logged: LoggedTurn | None, own: Decision | None
) -> Decision | None:
    first = turn.first
    who: dict[str, Any] = {"session": first.session, "user": first.user}
    if logged and logged.reply.state.dialogue.held and (turn.reply.handover or not first.state.dialogue.held):
        engine.release(**who)
    if turn.picks and logged and own and _choices(own) != _choices(logged.reply):
        return None
    if first.message is None:
        return engine.settle(engine.choose(first.choice, without=first.state.without, **who))
    return engine.settle(engine.decide(first.message, without=first.state.without, **who))


def _choices(decision: Decision) -> list[str] | None:
    return decision.state.question and decision.state.question.choices  # type: ignore[return-value]
