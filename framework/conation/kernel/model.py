"""The generative model: the one object that scores, plans, infers and learns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks as check
from ._arrays import Floats
from ._building import build_structure, read_preferences
from ._checks import Each, Name
from ._experience import learn
from ._inputs import flatten, read_actions, read_beliefs, read_observations, read_policies, read_steps
from ._network import Dynamics
from ._products import multiply, outer
from ._structure import Structure
from .errors import KernelError
from .inference import Method, Posterior, infer
from .planning import Plan, search
from .scores import Scorer, Scores


class GenerativeModel:
    """A discrete, partially observed model of the world, with preferences over what is observed.

    A model never changes and may be shared between threads. An argument with an entry for each factor or
    modality is a list, or a dict by name; the keys of `likelihoods` and `transitions` set the names.

    Args:
        likelihoods: For each modality, p(o|s) as `[outcome, *states]`.
        transitions: For each factor, `[next state, *states, action]`. Leave out the last axis if no action
            matters, or give None for a static factor.
        log_preferences: For each modality, `[outcome]` or `[step, outcome]`, used as given. −inf forbids
            an outcome, and None is zeros.
        likelihood_dependencies: For each modality, the factors that its state axes stand for. Default: all.
        transition_dependencies: The same for each factor's transition. Default: itself alone.
        controls: For each factor, the number of the control that moves it. Default: each has its own. An
            action is one choice for every control, numbered in `itertools.product` order.
        habits: The prior probability of each action, `[action]` or `[step, action]`.
        likelihood_counts: Dirichlet counts, shaped as the table. A table with counts adds novelty to G and
            can be learned. The table itself may then be None, and is their mean.
        transition_counts: The same for transitions.
        habit_counts: The same for habits, which add no novelty.
        state_labels: For each factor, names for its states.
        outcome_labels: For each modality, names for its outcomes.
        action_labels: Names for the actions.
        dtype: float32 or float64. Default: float32 only if every likelihood and transition is.
        max_bytes: The working memory above which a call is refused.
    """

    def __init__(
        self,
        likelihoods: Each | None = None,
        transitions: Each | None = None,
        log_preferences: Each | None = None,
        *,
        likelihood_dependencies: Each | None = None,
        transition_dependencies: Each | None = None,
        controls: Each | None = None,
        habits: ArrayLike | None = None,
        likelihood_counts: Each | None = None,
        transition_counts: Each | None = None,
        habit_counts: ArrayLike | None = None,
        state_labels: Each | None = None,
        outcome_labels: Each | None = None,
        action_labels: Sequence[str] | None = None,
        dtype: DTypeLike | None = None,
        max_bytes: int = 2**30,
    ) -> None:
        self._structure = build_structure(
            likelihoods=likelihoods,
            transitions=transitions,
            log_preferences=log_preferences,
            likelihood_dependencies=likelihood_dependencies,
            transition_dependencies=transition_dependencies,
            controls=controls,
            habits=habits,
            likelihood_counts=likelihood_counts,
            transition_counts=transition_counts,
            habit_counts=habit_counts,
            state_labels=state_labels,
            outcome_labels=outcome_labels,
            action_labels=action_labels,
            dtype=dtype,
            max_bytes=max_bytes,
        )

    def __repr__(self) -> str:
        states = {factor.name: factor.size for factor in self._structure.factors}
        outcomes = {modality.name: modality.size for modality in self._structure.modalities}
        return f"GenerativeModel({states=}, {outcomes=}, actions={self.action_count}, dtype={self.dtype})"

    @classmethod
    def _of(cls, structure: Structure) -> Self:
        model = cls.__new__(cls)
        model._structure = structure
        return model

    @cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self._structure)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._structure, self._dynamics)

    def score(
        self, beliefs: Each, horizon: int | None = None, *, policies: ArrayLike | None = None, start: int = 0
    ) -> Scores:
        """The expected free energy of every action sequence, in `itertools.product` order, or of `policies`.

        Args:
            beliefs: For each factor, `[state]`, `[..., state]` for a batch of agents, or a state's label.
            horizon: The number of steps. Default: the length of `policies`, or else 1.
            policies: `[policy, step]` actions or their labels, or `[policy, step, control]` choices.
            start: The row of time-varying preferences and habits that the first step uses.
        """
        structure, listed = self._structure, None
        if policies is not None:
            listed = read_policies(structure, policies)
            if horizon not in (None, listed.shape[1]):
                raise KernelError(
                    f"horizon is {horizon}, but policies have {listed.shape[1]} steps; leave it out."
                )
            horizon = listed.shape[1]
        horizon, start = read_steps(structure, 1 if horizon is None else horizon, start)
        rows, batch = read_beliefs(structure, beliefs)
        return Scores(self._scorer, rows, batch, horizon, start, listed)

    def plan(
        self,
        beliefs: Each,
        horizon: int,
        *,
        min_probability: float = 0.0,
        max_actions: int | None = None,
        start: int = 0,
    ) -> Plan:
        """The best plan for one agent whose later actions depend on what it observes.

        Args:
            beliefs: As for `score`, without batch axes.
            horizon: The number of steps.
            min_probability: Observations less likely than this, given the step before, are not followed.
                The likeliest always is, and those that remain are renormalised.
            max_actions: After the first step, follow only this many actions, the best by one-step G.
            start: As for `score`.
        """
        horizon, start = read_steps(self._structure, horizon, start)
        rows, batch = read_beliefs(self._structure, beliefs)
        if batch:
            raise KernelError(f"beliefs has the batch shape {batch}; plan() takes one agent at a time.")
        if max_actions is not None:
            max_actions = check.whole_number(max_actions, "max_actions", 1)
        min_probability = check.fraction(min_probability, "min_probability")
        return search(self._scorer, rows, horizon, start, min_probability, max_actions)

    def infer(self, observations: Each, prior: Each, *, method: Method = "auto") -> Posterior:
        """The posterior over each factor. Leading axes of the arguments are a batch of agents.

        Args:
            observations: For each modality, an outcome's index or label, a float distribution over its
                outcomes, or None if it was not observed.
            prior: The beliefs before observing.
            method: "auto" is exact unless the linked factors both form a loop and are too many to
                enumerate. The others are "exact", "propagation" and "mean_field".
        """
        rows, batch = read_beliefs(self._structure, prior, "prior")
        return infer(self._structure, rows, batch, read_observations(self._structure, observations), method)

    def predict(self, beliefs: Each, action: ArrayLike | None = None) -> list[Floats]:
        """The beliefs after `action`: an index or label, or an array of them for a batch of agents."""
        structure = self._structure
        if action is None and structure.action_count > 1:
            raise KernelError(f"action is missing; give one of the model's {structure.action_count} actions.")
        rows, batch = read_beliefs(structure, beliefs)
        taken = read_actions(structure, 0 if action is None else action, "action")
        if taken.shape != batch:
            shape = check.common_shape({"beliefs": batch, "action": taken.shape})
            rows = [flatten(row.reshape(*batch, -1), shape) for row in rows]
            taken, batch = np.broadcast_to(taken, shape), shape
        # Renormalising keeps rounding from building up over a long run of predictions.
        moved = self._dynamics.advance(rows, taken.ravel())
        return [(row / row.sum(axis=1, keepdims=True)).reshape(*batch, -1) for row in moved]

    def predict_outcomes(self, beliefs: Each) -> list[Floats]:
        """q(o) `[..., outcome]` for each modality."""
        rows, batch = read_beliefs(self._structure, beliefs)
        return [
            multiply(outer([rows[f] for f in m.parents]), table.reshape(m.size, -1).T).reshape(*batch, -1)
            for m, table in zip(self._structure.modalities, self.likelihoods, strict=True)
        ]

    def filter(
        self, observations: Sequence[Each], prior: Each, actions: Sequence[Any] | None = None
    ) -> Posterior:
        """The last beliefs and the total log evidence of a history.

        `observations[t]` is as for `infer`, and `actions[t]` is taken between it and the next. Only
        marginals pass from step to step, so the result is marked exact only if no table links two factors.
        """
        steps = len(observations)
        taken = [None] * (steps - 1) if actions is None else actions
        if len(taken) != steps - 1:
            raise KernelError(
                f"There are {steps} observations and {len(taken)} actions; give at least one observation, "
                "and one action between each and the next."
            )
        posterior = self.infer(observations[0], prior)
        total, converged = posterior.log_evidence.astype(np.float64), posterior.converged
        for action, seen in zip(taken, observations[1:], strict=True):
            posterior = self.infer(seen, self.predict(posterior.beliefs, action))
            total, converged = total + posterior.log_evidence, converged and posterior.converged
        factors = self._structure.factors
        apart = len(self._structure.groups) == len(factors)
        apart &= all(factor.parents == (f,) for f, factor in enumerate(factors))
        return Posterior(posterior.beliefs, total, posterior.exact and (apart or steps == 1), converged)

    def learn(
        self,
        observations: Each | None = None,
        beliefs: Each | None = None,
        *,
        previous_beliefs: Each | None = None,
        actions: ArrayLike | None = None,
        rate: float = 1.0,
        forgetting: float = 0.0,
        step: int = 0,
    ) -> Self:
        """A new model, in which the tables that have counts have learned. Leading axes are samples.

        Args:
            observations: As for `infer`; with `beliefs`, they teach the likelihoods.
            beliefs: The posterior after those observations.
            previous_beliefs: The beliefs before `actions`; with `beliefs`, they teach the transitions.
            actions: What was done, which also teaches the habits.
            rate: The count that one sample adds.
            forgetting: The share of the way back to its first counts that each taught table goes beforehand.
            step: The row of time-varying habits to teach.
        """
        return self._of(
            learn(self._structure, observations, beliefs, previous_beliefs, actions, step, rate, forgetting)
        )

    def with_preferences(self, log_preferences: Each) -> Self:
        """A new model with other preferences for the modalities given, and everything else as it is."""
        given = check.in_order(log_preferences, self.modality_names, "log_preferences")
        modalities = tuple(
            m
            if new is None
            else replace(m, log_preferences=read_preferences(new, m.size, m.name, self.dtype))
            for m, new in zip(self._structure.modalities, given, strict=True)
        )
        return self._of(replace(self._structure, modalities=modalities))

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        return self._structure.dtype

    @property
    def factor_names(self) -> tuple[Name, ...]:
        return self._structure.factor_names

    @property
    def modality_names(self) -> tuple[Name, ...]:
        return self._structure.modality_names

    @property
    def action_count(self) -> int:
        return self._structure.action_count

    @property
    def control_sizes(self) -> tuple[int, ...]:
        """`np.unravel_index(action, control_sizes)` gives each control's choice."""
        return self._structure.controls

    @property
    def likelihoods(self) -> list[Floats]:
        return [m.likelihood.probabilities for m in self._structure.modalities]

    @property
    def likelihood_counts(self) -> list[Floats | None]:
        return [m.likelihood.counts for m in self._structure.modalities]

    @property
    def transitions(self) -> list[Floats | None]:
        """Each with an action axis, or None for a static factor."""
        return [f.transition.probabilities if f.transition else None for f in self._structure.factors]

    @property
    def transition_counts(self) -> list[Floats | None]:
        return [f.transition.counts if f.transition else None for f in self._structure.factors]

    @property
    def log_preferences(self) -> list[Floats]:
        return [m.log_preferences for m in self._structure.modalities]

    @property
    def habits(self) -> Floats | None:
        return self._structure.habits.probabilities if self._structure.habits else None

    @property
    def habit_counts(self) -> Floats | None:
        return self._structure.habits.counts if self._structure.habits else None
