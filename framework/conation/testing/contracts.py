"""What the engine expects of any plugin, as tests that a plugin's own suite inherits."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any, ClassVar
from unittest import SkipTest

from conation.decision import Decision, Memory, ToolCall
from conation.embedding import Embeddings
from conation.engine import Engine
from conation.plugin import Plugin
from conation.plugin.hooks import STEP_HOOKS
from conation.plugin.registry import ALL_HOOKS
from conation.testing.fakes import FakeClock, FakeEmbeddings
from conation.testing.script import USER, demand_purity, play, record_answers

GOALS = [
    {"name": "lost_card", "examples": ["I lost my card", "my card was stolen"], "answer": "Freeze it."},
    {"name": "new_card", "examples": ["I need a new card", "send my card again"], "answer": "It is sent."},
]
MESSAGES = (
    "Hello",
    "I lost my card",
    "my card",
    "I live in Leeds with my dog Rex.",
    "What is my dog called?",
    "That is useless, it still does not work!",
    "カードをなくしました 😟",
    "?",
    "word " * 2000,
)


class PluginContract:
    """Subclass it in a pytest file as `TestSomething`, and set `plugin`.

    Each test plays conversations through a real engine, with the built-in plugins and a temporary database.
    A test of a hook that the plugin does not have is skipped.
    """

    plugin: ClassVar[type[Plugin]]
    config: ClassVar[Mapping[str, Any]] = {}
    """Keys of `agent.yaml`, among them the plugin's settings. Two goals are given unless it has `goals`."""
    messages: ClassVar[Sequence[str]] = ()
    """Messages that bring the plugin into play. They are sent before the contract's own."""

    def embedder(self) -> Embeddings:
        """Override this if the plugin needs real meanings."""
        return FakeEmbeddings()

    def test_hooks_are_marked(self) -> None:
        """A method with a hook's name but no `@hookimpl` is never called."""
        with self._engine() as engine:
            named = [name for name in ALL_HOOKS if callable(getattr(self.plugin, name, None))]
            unmarked = set(named) - self._hooks(engine)
            assert not unmarked, f"Put @hookimpl on {sorted(unmarked)}."

    def test_every_hook_takes_every_kind_of_observation(self) -> None:
        """Messages, picks, results, reports, feedback and ticks: no hook fails or returns the wrong thing."""
        with self._engine() as engine:
            self._play(engine)

    def test_step_hooks_are_pure(self) -> None:
        """The same turn gives the same decision, since a turn that loses a race is run again."""
        with self._engine(*STEP_HOOKS) as engine:
            demand_purity(engine, self._own(engine))
            self._play(engine)

    def test_workers_agree(self) -> None:
        """The worker that heard a user's last message and one that shares only its database weigh the next alike."""
        with TemporaryDirectory() as folder:
            database = f"sqlite:///{folder}/conation.db"
            with self._engine(database=database) as heard, self._engine(database=database) as other:
                for number, text in enumerate(self._script):
                    for session in (f"new-{number}", USER):
                        theirs, ours = (_weighed(engine, text, session) for engine in (other, heard))
                        assert theirs == ours, (
                            f"For {text[:40]!r} one worker found {ours}, and another {theirs}. "
                            "Fetch what the step needs in `perceive`, and only from what is committed."
                        )
                    heard.settle(heard.decide(text, session=USER, user=USER))

    def test_hooks_serve_threads_and_async_callers(self) -> None:
        async def talk(engine: Engine) -> None:
            for text in self._script:
                await engine.asettle(await engine.adecide(text, session="async", user="async"))

        with self._engine() as engine, ThreadPoolExecutor(3) as pool:
            played = [pool.submit(self._play, engine, f"user-{number}") for number in range(3)]
            asyncio.run(talk(engine))
            for future in played:
                future.result()

    def test_state_holds_no_message(self) -> None:
        """State may be kept by the host, where `forget` cannot reach it."""
        with self._engine(*STEP_HOOKS) as engine:
            name = self._own(engine).name
            for decision in self._play(engine):
                kept = json.dumps(decision.state.plugins.get(name), ensure_ascii=False).casefold()
                for text in self._script:
                    held = " " in text and text[:40].casefold() in kept
                    assert not held, f"The state holds {text[:40]!r}. Keep text in records."

    def test_an_act_is_performed_by_its_plugin(self) -> None:
        with self._engine("perform") as engine:
            plugin = self._own(engine)
            answers = record_answers(engine, plugin, "perform")
            if not any(decision.policy.plugin == plugin.name for decision in self._play(engine)):
                raise SkipTest("none of the plugin's acts was chosen: add `messages` that call for one")
            assert None not in answers, "`perform` returned None, which counts as a failure. Return a Result."

    def test_repeated_feedback_replaces_what_was_learned(self) -> None:
        with self._engine("learn") as engine:
            replies = [decision for decision in self._play(engine) if not decision.policy.inward]
            counts = []
            for success in (False, True, False, True):
                for decision in replies:
                    engine.feedback(decision, success=success)
                counts.append(len(self._records(engine)))
            assert counts[3] <= counts[1], "Repeated feedback adds records. Key them by turn.observation.id."

    def test_nothing_is_learned_when_learning_is_off(self) -> None:
        with self._engine("learn", learning=False) as engine:
            decisions, before = self._play(engine, outcomes=False), self._records(engine)
            for decision in decisions:
                engine.feedback(decision, success=True)
            assert self._records(engine) == before, "`learn` stored records. Check turn.learning first."

    def test_review_takes_replies_and_tool_calls(self) -> None:
        with self._engine("review") as engine:
            plugin = self._own(engine)
            answers = record_answers(engine, plugin, "review")
            for text in ("", *self._script):
                engine.review(text)
            assert plugin.reviews_replies or not any(answers), (
                "It refused a reply. Leave reviews_replies true."
            )
            engine.review(ToolCall(name="pay", arguments={"amount": 1, "to": {"names": [None]}}))
            assert all(isinstance(answer, str | None) for answer in answers), "Return a reason, or None."

    def test_memories_are_found_replaced_and_kept_apart(self) -> None:
        with self._engine("remember", "recall") as engine:
            at = datetime(2025, 1, 1, tzinfo=UTC)
            for id, text in (
                ("home", "I live in York"),
                ("dog", "My dog is Rex"),
                ("home", "I live in Leeds"),
            ):
                stored = engine.remember(text, user=USER, id=id, at=at)
                assert isinstance(stored, Memory), "`remember` must return a Memory."
                assert (stored.id, stored.text) == (id, text), "`remember` must return what it stored."
            found = engine.recall("where do I live", user=USER)
            assert all(isinstance(memory, Memory) for memory in found), "`recall` must return Memory objects."
            texts = [memory.text for memory in found]
            assert "I live in York" not in texts, "Remembering an id again must replace its memory."
            assert texts[:1] == ["I live in Leeds"], f"The best memory must come first, but got {texts}."
            assert len(engine.recall("I live with my dog", user=USER, k=1)) == 1, "Return at most k memories."
            assert not engine.recall("where do I live", user="other"), "Another user sees these memories."
            assert not engine.recall("where do I live", user=USER, tenant="other"), (
                "Another tenant sees these memories."
            )
            engine.forget(user=USER)
            assert not engine.recall("where do I live", user=USER), "Memories outlive `forget`."

    def test_a_user_is_exported_and_forgotten(self) -> None:
        with self._engine() as engine:
            self._play(engine)
            json.dumps(engine.export(user=USER))
            for _ in range(2):  # a failed `forget` is repeated
                engine.forget(user=USER)
            left = [
                name for name, rows in engine.export(user=USER).items() if isinstance(rows, list) and rows
            ]
            assert not left, f"{left} outlive `forget`."
            self._play(engine)

    @property
    def _script(self) -> list[str]:
        return [*self.messages, *MESSAGES]

    @contextmanager
    def _engine(self, *needs: str, **overrides: Any) -> Iterator[Engine]:
        """An engine with the plugin. On leaving, no hook of the plugin may have failed."""
        config = {"goals": GOALS, "database": "sqlite://", **self.config, **overrides}
        errors: list[tuple[str, Exception]] = []
        with Engine(
            config, embedder=self.embedder(), plugins=[self.plugin], clock=FakeClock(), seed=0
        ) as engine:
            if needs and self._hooks(engine).isdisjoint(needs):
                raise SkipTest("the plugin has no hook of this kind")
            own, note = self._own(engine), engine.hooks.note

            def keep(plugin: Plugin, hook: str, error: Exception) -> Any:
                if plugin is own:
                    errors.append((hook, error))
                return note(plugin, hook, error)

            # `Decision.failures` would miss the hooks that run outside a decision, such as `learn`.
            engine.hooks.note = keep  # type: ignore[method-assign]
            yield engine
        for hook, error in errors:
            raise AssertionError(f"{own.name} failed in `{hook}`: {error!r}") from error

    def _play(self, engine: Engine, user: str = USER, outcomes: bool = True) -> list[Decision]:
        return play(engine, self._script, user=user, outcomes=outcomes)

    def _own(self, engine: Engine) -> Plugin:
        return engine.plugin(self.plugin)

    def _hooks(self, engine: Engine) -> set[str]:
        own, every = self._own(engine), engine.hooks.implementations
        return {hook for hook, found in every.items() if any(one.plugin is own for one in found)}

    def _records(self, engine: Engine) -> set[tuple[str, str]]:
        """The user's records whose topic starts with the plugin's name."""
        name, records = self._own(engine).name, engine.export(user=USER)["records"]
        return {(record["topic"], record["key"]) for record in records if record["topic"].startswith(name)}


def _weighed(engine: Engine, text: str, session: str) -> object:
    """What the step believed and could do. The choice itself may be drawn at random."""
    decision = engine.decide(text, session=session, user=USER, commit=False)
    beliefs = [
        round(chance, 4) for chance in (*decision.beliefs.hypotheses(), *decision.beliefs.hazards.values())
    ]
    return beliefs, sorted(candidate.policy.action for candidate in decision.candidates)
