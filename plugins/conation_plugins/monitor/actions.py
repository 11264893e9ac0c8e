"""What each action costs under each hypothesis, and which has the least expected free energy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from conation import kernel
from conation.config import Config
from conation.errors import ConfigError, suggest
from conation.kernel.tasks import task_efe
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.hypotheses import Hypotheses, dormancy
from conation_plugins.monitor.settings import WAIT, Action


class Actions:
    """The declared actions, those that hypotheses call for, and `wait`."""

    def __init__(self, declared: Sequence[Action], hypotheses: Hypotheses, config: Config) -> None:
        names = [WAIT, *(item.action for item in hypotheses.items)]
        self.items = {name: Action.model_construct(name=name) for name in dict.fromkeys(names)}
        self.items |= {action.name: action for action in declared}
        self.names = list(self.items)
        called_for = np.array([item.action for item in hypotheses.items])
        costs = np.where(np.array(self.names)[:, None] == called_for, 0.0, config.costs.wrong)
        for row, action in zip(costs, self.items.values(), strict=True):
            for name, cost in action.costs.items():
                if name not in hypotheses.places:
                    raise ConfigError(
                        f"plugins.monitor.actions: the costs of {action.name!r} name {name!r}, "
                        f"which is no hypothesis. {suggest(name, hypotheses.names)}"
                    )
                row[hypotheses.places[name]] = cost
            row += action.cost
        self._log_preferences = -config.precision.beta / config.costs.question * costs
        self._reveals = np.array([action.reveals for action in self.items.values()])
        self._precision = config.precision.base

    def score(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """G and Q of each action, shape (rows, actions). Dormant hypotheses have no say."""
        awake = np.where(beliefs >= dormancy(beliefs.shape[1]), beliefs, 0)
        awake /= awake.sum(axis=1, keepdims=True)
        information = kernel.entropy(awake)[:, None] * self._reveals
        efe = task_efe(information, -kernel.cross_entropy(awake[:, None], self._log_preferences))
        # Measured from each row's best and capped, so that Q does not depend on the rest of the batch.
        regret = np.minimum(self._precision * (efe - efe.min(axis=1, keepdims=True)), 39)
        return np.asarray(efe, np.float64), np.asarray(kernel.policy_posterior(regret, 1.0), np.float64)
