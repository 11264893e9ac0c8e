"""What each action costs under each hypothesis, and which has the least expected free energy."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from conation import kernel
from conation.config import Config
from conation.errors import ConfigError, suggest
from conation.kernel.tasks import task_efe
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.hypotheses import Hypotheses, awake
from conation_plugins.monitor.settings import ALERT, ASK_PERSON, WAIT, Action, MonitorSettings

ASKING = 0.5
"""What it costs to hand a failing action to a person, as a share of `costs.wrong`."""


class Actions:
    """The declared actions, those that hypotheses and limits call for, and `wait`.

    Over a horizon, each is the start of a plan: this action, then the best second one, then waiting. An action
    that a hypothesis calls for ends that hypothesis's costs, and one that reveals it lets the second be right.
    """

    def __init__(self, settings: MonitorSettings, hypotheses: Hypotheses, config: Config) -> None:
        names = [WAIT, *(item.action for item in hypotheses.items), ALERT]
        self.items = {name: Action.model_construct(name=name) for name in dict.fromkeys(names)}
        self.items |= {action.name: action for action in settings.actions}
        for limit in settings.limits.values():
            if limit.action:
                self.items.setdefault(limit.action, Action.model_construct(name=limit.action))
        self.names = list(self.items)
        self._places = hypotheses.places
        self._remedies = np.array([self.names.index(item.action) for item in hypotheses.items])
        called_for = np.arange(len(self.names))[:, None] == self._remedies
        costs = np.where(called_for, 0.0, config.costs.wrong)
        for row, action in zip(costs, self.items.values(), strict=True):
            for name, cost in action.costs.items():
                if name not in hypotheses.places:
                    raise ConfigError(
                        f"plugins.monitor.actions: the costs of {action.name!r} name {name!r}, "
                        f"which is no hypothesis. {suggest(name, hypotheses.names)}"
                    )
                row[hypotheses.places[name]] = cost
            row += action.cost
        nats = config.precision.beta / config.costs.question
        self._log_preferences, self._wrong = -nats * costs, nats * config.costs.wrong
        self._reveals = np.array([action.reveals for action in self.items.values()])
        self._precision = config.precision.base
        called_for[0] = False
        self._second = _second_steps(nats * costs, called_for, hypotheses, settings.horizon)

    def score(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """G and Q of each action, shape (rows, actions). Dormant hypotheses have no say."""
        beliefs = awake(beliefs)
        information = kernel.entropy(beliefs)[:, None] * self._reveals
        cost = kernel.cross_entropy(beliefs[:, None], self._log_preferences)
        efe = task_efe(
            information, -cost if self._second is None else -cost - self._later(beliefs, self._second)
        )
        # Measured from each row's best and capped, so that Q does not depend on the rest of the batch.
        regret = np.minimum(self._precision * (efe - efe.min(axis=1, keepdims=True)), 39)
        return np.asarray(efe, np.float64), np.asarray(kernel.policy_posterior(regret, 1.0), np.float64)

    def reconsider(
        self, efe: Floats, beliefs: Floats, failing: Mapping[tuple[str, str], float]
    ) -> tuple[str, Floats]:
        """The best action and each one's G, given the chance that each (hypothesis, action) fails.

        An action that fails costs as much more as a wrong one. A failure is never a reason to do nothing.
        """
        beliefs, revised = awake(beliefs[None])[0], efe.copy()
        for (hypothesis, action), chance in failing.items():
            if hypothesis in self._places and action in self.items:
                revised[self.names.index(action)] += beliefs[self._places[hypothesis]] * chance * self._wrong
        best = self.names[int(revised.argmin())]
        hopeless = best in (WAIT, ALERT) or revised.min() - efe.min() > ASKING * self._wrong
        return ASK_PERSON if hopeless else best, revised

    def _later(self, beliefs: Floats, second: Floats) -> Floats:
        """The expected cost of the steps after each first action, shape (rows, actions)."""
        # The last of `second` is the best for each hypothesis, which only knowing it allows.
        weighted = beliefs[:, None] * second
        left = np.repeat(weighted.sum(axis=2)[:, None], len(self.names), axis=1)
        for action in np.unique(self._remedies[self._remedies > 0]).tolist():
            left[:, action] -= np.ascontiguousarray(weighted[:, :, self._remedies == action]).sum(axis=2)
        later: Floats = self._reveals * left[:, :, -1] + (1 - self._reveals) * left[:, :, :-1].min(axis=2)
        return later


def _second_steps(costs: Floats, mends: np.ndarray, hypotheses: Hypotheses, horizon: int) -> Floats | None:
    """The cost from the second step on, by second action and by the hypothesis that is true now."""
    if horizon == 1:
        return None
    waiting = np.zeros(costs.shape[1])
    for _ in range(horizon - 2):
        waiting = costs[0] + hypotheses.step_ahead(waiting)
    plans = costs + ~mends * hypotheses.step_ahead(waiting)
    seconds = np.array([hypotheses.step_ahead(plan) for plan in plans])
    return np.vstack([seconds, seconds.min(axis=0)])
