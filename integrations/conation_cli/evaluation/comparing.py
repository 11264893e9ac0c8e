"""An agent's own transcripts, replayed with and without Conation. Nothing is scored that was learned from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from conation import Config
from conation.embedding import Embeddings
from conation.evaluation import trial_engine
from conation.events import read_events
from conation_cli.display import progress, shorten
from conation_cli.evaluation.report import ROWS_IN_PAGE, Table
from conation_cli.recordings import EXAMPLES, Messages, beginnings, fingerprint
from conation_langgraph.replaying import Replay, Replayer
from conation_plugins.procedures import ProceduresPlugin

FOLDS = 4
CHARACTERS_A_TOKEN = 4
CASES = {
    "saved": "Model calls saved",
    "unneeded": "Unneeded look-ups",
    "overruled": "Turns overruled",
    "asked_again": "Calls held",
    "stopped": "Calls stopped",
}


def compare(
    config: Config, replayer: Replayer, conversations: Sequence[Messages], embedder: Embeddings | None = None
) -> dict[str, Any]:
    """With the agent's file of routines if some conversations are new to it, and otherwise by cross-validation."""
    with trial_engine(config, embedder) as engine:
        embedder, plugin = engine.embedder.source, engine.plugins.get("procedures")
        known = set(plugin.file.learned_from) if isinstance(plugin, ProceduresPlugin) else set()
        unseen = [
            messages
            for messages in conversations
            if known.isdisjoint([fingerprint(messages), *beginnings(messages)])
        ]
        if known and unseen:
            method = (
                f"Only the {len(unseen):,} conversations that its routines were not learned from were scored."
            )
            steered = list(progress(replayer.play(unseen, engine), "Replaying", len(unseen)))
            return summarise(list(replayer.play(unseen)), steered) | {"method": method}
    if known or EXAMPLES in [path.name for path in config.goals.sources]:  # from these conversations too
        files = [path for path in config.goals.sources if path.name != EXAMPLES]
        items = [goal for goal in config.goals.items if files or goal.examples or goal.description]
        plugins = {**config.plugins, "procedures": plugin and plugin.settings.model_dump(exclude={"file"})}
        goals = config.goals.model_copy(update={"file": files or None, "items": items})
        config = config.model_copy(update={"goals": goals, "plugins": plugins})
    # Runs that open with the same words are likely to be one scripted case, and stay together.
    parts = [int(fingerprint(_opening(messages)), 16) % FOLDS for messages in conversations]
    if len(set(parts)) < FOLDS:
        parts = [number % FOLDS for number in range(len(conversations))]
    steered = []
    for part in progress(sorted(set(parts)), "Replaying"):
        with trial_engine(config, embedder) as engine:
            engine.learn([one for one, own in zip(conversations, parts, strict=True) if own != part])
            steered += replayer.play(
                [one for one, own in zip(conversations, parts, strict=True) if own == part], engine
            )
    method = f"Each of {len(set(parts))} parts was replayed with what had been learned from the others."
    return summarise(list(replayer.play(conversations)), steered) | {"method": method}


def summarise(plain: Sequence[Replay], steered: Sequence[Replay]) -> dict[str, Any]:
    cases = {kind: [case for one in steered for case in getattr(one, kind)] for kind in (*CASES, "early")}
    calls = [sum(one.model_calls for one in side) for side in (plain, steered)]
    tokens = [round(sum(one.billed for one in side) / CHARACTERS_A_TOKEN) for side in (plain, steered)]
    return {
        "conversations": len(steered),
        "turns": sum(one.turns for one in steered),
        "model_calls": {"plain": calls[0], "conation": calls[1], "saved": len(cases["saved"])},
        "tokens": {"plain": tokens[0], "conation": tokens[1], "saved": tokens[0] - tokens[1]},
        "look_ups": {"early": len(cases["early"]), "unneeded": len(cases["unneeded"])},
        "turns_overruled": len(cases["overruled"]),
        "calls_held": len(cases["asked_again"]),
        "calls_stopped": len(cases["stopped"]),
        "examples": {kind: list(islice(_examples(steered, kind), ROWS_IN_PAGE)) for kind in CASES},
    }


def lead(summary: dict[str, Any]) -> str:
    calls = summary["model_calls"]
    return (
        f"Conation saves {_share(calls['saved'], calls['plain'])} model calls. {summary['method']} "
        "A replay cannot show how the model would have answered a different prompt."
    )


def tables(summary: dict[str, Any], rows: int) -> dict[str, Table]:
    calls, tokens, look_ups = summary["model_calls"], summary["tokens"], summary["look_ups"]
    figures: list[Sequence[object]] = [
        ("Conversations", f"{summary['conversations']:,}", "How many were scored."),
        (
            CASES["saved"],
            _share(calls["saved"], calls["plain"]),
            "They only chose look-ups that were already made.",
        ),
        (
            "Tokens saved",
            _share(tokens["saved"], tokens["plain"]),
            "Of prompts, with what is cached at a tenth.",
        ),
        (
            CASES["unneeded"],
            _share(look_ups["unneeded"], look_ups["early"]),
            "Made early, and never by the model.",
        ),
        (
            CASES["overruled"],
            _share(summary["turns_overruled"], summary["turns"]),
            "They got a menu, or no model.",
        ),
        (CASES["asked_again"], f"{summary['calls_held']:,}", "The user was asked for a yes first."),
        (CASES["stopped"], f"{summary['calls_stopped']:,}", "The model made them, and they never ran."),
    ]
    shown: dict[str, Table] = {"Figures": (("Figure", "Value", "What it means"), figures)}
    return shown | {
        CASES[kind]: (("Example",), [[one] for one in cases[:rows]])
        for kind, cases in summary["examples"].items()
    }


def _examples(replays: Sequence[Replay], kind: str) -> Iterator[str]:
    """A report gets passed around, so calls lose their arguments."""
    for replay in replays:
        for case in getattr(replay, kind):
            shown = shorten(case) if kind == "overruled" else case.partition("(")[0]
            yield f"{shown}, in the conversation “{shorten(replay.opening, 100)}”"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def _opening(messages: Messages) -> Messages:
    return [("user", event.text) for event in read_events(messages) if event.role == "user"][:1]
