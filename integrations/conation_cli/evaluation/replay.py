"""What a changed config would have cost on logged requests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from conation import Decision, Engine
from conation.decision import LoggedDecision
from conation.evaluation.log import LoggedRequest, logged_requests
from conation.evaluation.replaying import move
from conation_cli.evaluation.scripted import Request, ending_cost, play

MIN_REQUESTS = 30
MAX_UNCOVERED = 0.1


@dataclass(frozen=True)
class Replayed:
    """A request beside what the changed agent does with it."""

    logged_cost: float | None
    """None in shadow mode, where the logged moves were never made."""
    weight: float
    """The inverse of the logged moves' propensity if the changed agent makes them all, otherwise 0."""
    supported: bool
    """False if the changed agent makes a move that the logging agent had no chance of making."""
    predicted_cost: float
    simulated_cost: float | None
    """With a scripted user, where feedback revealed the goal."""


def finished_requests(log: Iterable[LoggedDecision]) -> list[LoggedRequest]:
    """The log's requests that are whole, from the first message to an answer or a hand-off."""
    return [one for one in logged_requests(log) if one.ending.shadow or one.ending.policy.action != "ask"]


def _respond(engine: Engine, logged: Decision, own: Decision | None, session: str) -> Decision:
    """Show the changed agent what the logging agent saw."""
    if own is not None and logged.trigger == "result":
        return engine.perform(own)
    if logged.message is None:
        return engine.choose(logged.choice, session=session, user=session)
    return engine.decide(logged.message, session=session, user=session, affect=asdict(logged.homeostasis))


def replay(engine: Engine, request: LoggedRequest, session: str) -> Replayed:
    decisions = [entry.decision for turn in request.opening for entry in turn.entries]
    own, weight, supported, predicted = None, 1.0, True, 0.0
    for number, logged in enumerate(decisions):
        own = _respond(engine, logged, own, session)
        if number == 0:
            predicted = own.candidates[0].expected_cost
        if move(own.policy) != move(logged.policy):
            offered = [move(candidate.policy) for candidate in logged.candidates]
            weight, supported = 0.0, logged.propensity < 1 and move(own.policy) in offered
            break
        weight /= logged.propensity
    logged_cost = simulated_cost = None
    first, last, feedback = decisions[0], decisions[-1], request.feedback
    if feedback is not None:
        goal, is_known = feedback.goal, feedback.goal in engine.goals
        if not last.shadow:
            questions = sum(decision.policy.action == "ask" for decision in decisions)
            right = feedback.success and feedback.goal in (None, last.policy.goal)
            logged_cost = questions * engine.config.costs.question + ending_cost(engine, last.policy, right)
            if right:
                goal, is_known = (
                    last.policy.goal,
                    last.policy.goal in engine.goals or last.policy.action == "handoff",
                )
        if is_known:
            simulated_cost = play(
                engine, Request(first.message or "", goal), f"{session}s", engine.config.slip
            ).cost
    return Replayed(logged_cost, weight, supported, predicted, simulated_cost)


def _interval(values: Sequence[float], uncovered: float = 0.0, worst: float = 0.0) -> dict[str, float]:
    """A mean with its 95% interval, widened by all that the uncovered share of requests could have cost."""
    mean = float(np.mean(values))
    margin = float(1.96 * np.std(values) / np.sqrt(len(values)))
    low = max(0.0, mean - margin) * (1 - uncovered)
    return {"cost": mean, "low": low, "high": mean + margin + uncovered * worst}


def estimate(replayed: Sequence[Replayed], worst: float) -> dict[str, Any]:
    """Each estimate of the mean cost of a request, or a sentence on why the log cannot give it."""
    judged = [one for one in replayed if one.logged_cost is not None or one.simulated_cost is not None]
    acted = [one for one in judged if one.logged_cost is not None]
    too_few = "only {} requests {}, and " + f"{MIN_REQUESTS} are needed."
    estimates: dict[str, Any] = {}

    if len(acted) < MIN_REQUESTS:
        reason = too_few.format(len(acted), "were acted on and got feedback")
        estimates = dict.fromkeys(("logged", "inverse_propensity", "doubly_robust"), reason)
    else:
        costs, weights, predicted = np.array([(o.logged_cost, o.weight, o.predicted_cost) for o in acted]).T
        unsupported = sum(not one.supported for one in acted) / len(acted)
        effective = weights.sum() ** 2 / max((weights**2).sum(), 1)
        estimates["logged"] = _interval(costs)
        for name, baseline in (("inverse_propensity", 0.0), ("doubly_robust", predicted)):
            if unsupported > MAX_UNCOVERED:
                estimates[name] = (
                    f"in {unsupported:.0%} of requests the changed agent makes a move that the log never tried. "
                    "Log with plugins.selectors.mode: sample."
                )
            elif effective < MIN_REQUESTS:
                estimates[name] = too_few.format(f"{effective:.0f}", "count once they are weighted")
            else:
                estimates[name] = _interval(baseline + weights * (costs - baseline), unsupported, worst)

    simulated = [one.simulated_cost for one in judged if one.simulated_cost is not None]
    if len(simulated) < MIN_REQUESTS:
        estimates["simulated"] = too_few.format(len(simulated), "have a known goal")
    elif (unknown := 1 - len(simulated) / len(judged)) > MAX_UNCOVERED:
        estimates["simulated"] = (
            f"in {unknown:.0%} of requests feedback left the goal unknown. Pass it goal=."
        )
    else:
        estimates["simulated"] = _interval(simulated, unknown, worst)
    return {"with_feedback": len(judged), "estimates": estimates}
