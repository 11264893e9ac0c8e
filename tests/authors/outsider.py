"""A third party's plugins: one in place of each of four built-ins, and one with a policy of its own."""

from dataclasses import replace

from conation.plugin import (
    MISSING,
    Act,
    Branch,
    Guidance,
    Homeostasis,
    Memory,
    Plugin,
    PolicyType,
    Result,
    Selection,
    Settings,
    hookimpl,
)


class Prices(Settings):
    handoff: float = 0.1


class CheapDesk(Plugin):
    """Preferences under which a person costs next to nothing."""

    name = "cheap_desk"
    settings_model = Prices

    @hookimpl
    def preferences(self, turn):
        costs = turn.preferences.costs.model_copy(update={"handoff": self.settings.handoff})
        return replace(turn.preferences, costs=costs)


class Excitable(Plugin):
    """Homeostasis in which each exclamation mark so far raises arousal and load."""

    name = "excitable"

    @hookimpl
    def regulate(self, turn, state):
        state["marks"] = state.get("marks", 0) + (turn.observation.text or "").count("!")
        level = min(1.0, state["marks"] / 4)
        return Homeostasis(arousal=level, load=level)


class Notebook(Plugin):
    """Memory in a dictionary, searched by shared words."""

    name = "notebook"

    def start(self):
        self.pages = {}

    @hookimpl
    def remember(self, text, tenant, user, id, at):
        memory = self.pages.setdefault((tenant, user), {})[id] = Memory(id=id, text=text, at=at)
        return memory

    @hookimpl
    def recall(self, query, tenant, user, k):
        words, page = set(query.casefold().split()), self.pages.get((tenant, user), {})
        scored = [(len(words & set(memory.text.casefold().split())), memory) for memory in [*page.values()]]
        found = [memory.model_copy(update={"score": score}) for score, memory in scored if score]
        return sorted(found, key=lambda memory: -memory.score)[:k]

    @hookimpl
    def forget(self, tenant, user):
        self.pages.pop((tenant, user), None)

    @hookimpl
    def perceive(self, turn):
        seen = turn.observation
        return bool(seen.text and self.recall(seen.text, seen.tenant, seen.user, 1))

    @hookimpl
    def believe(self, turn):
        return turn.beliefs.with_hazard(MISSING, 0.8) if turn.percepts[self.name] else None

    @hookimpl
    def propose(self, turn):
        if turn.percepts[self.name]:
            branches = [Branch(0.9, {MISSING: 0.0}), Branch(0.1)]
            yield Act(PolicyType.EPISTEMIC_EXPLORATION, "retrieve", 0.2, branches, "the notebook mentions it")

    @hookimpl
    def perform(self, turn):
        found = self.recall(turn.request, turn.observation.tenant, turn.observation.user, 3)
        return Result(success=bool(found), guidance=Guidance(passages=found))


class NeverAsks(Plugin):
    """A selector that takes the best plan that does not start with a question."""

    name = "never_asks"

    @hookimpl
    def select(self, candidates):
        policy = next(candidate.policy for candidate in candidates if candidate.policy.action != "ask")
        return Selection(policy, reason="This agent never asks.")


class Arithmetic(Plugin):
    """A seventh policy: work a sum out, rather than trust the model with it."""

    name = "arithmetic"

    @hookimpl
    def believe(self, turn):
        return turn.beliefs.with_hazard("slip", 0.3) if _addends(turn.observation.text) else None

    @hookimpl
    def propose(self, turn):
        if addends := _addends(turn.observation.text):
            exact = [Branch(hazards={"slip": 0.0})]
            yield Act("CALCULATION", "add", 0.1, exact, "models slip on sums", arguments={"addends": addends})

    @hookimpl
    def perform(self, policy):
        return Result(guidance=Guidance(reply=str(sum(policy.arguments["addends"]))))


def _addends(text):
    parts = [part.strip() for part in (text or "").split("+")]
    return [int(part) for part in parts] if len(parts) > 1 and all(map(str.isdecimal, parts)) else []
