"""When `reframe` is chosen, on scripted conversations and on real ones, and what switching it off costs."""

from collections import Counter

import numpy as np

from conation import Engine
from conation.tables import read_yaml
from conation_plugins.persona import PersonaPlugin
from tests.benchmarks.bench_affect import SCRIPTS, star_dialogues
from tests.benchmarks.stored_embeddings import stored_embeddings

EMBEDDER = stored_embeddings()
FALSE_ALARMS = 0.05
STAR_SOUL = {
    "name": "Sam",
    "purpose": "Help with bookings, rides, banking and plans.",
    "values": ["courtesy"],
}
STAR_DIALOGUES = 150


def agent(soul, *disabled):
    config = {"soul": soul, "database": "sqlite://", "disabled": ["retrieve", *disabled], "learning": False}
    return Engine(config, embedder=EMBEDDER)


def respond(engine, message, session):
    decision = engine.settle(engine.decide(message, session=session, user=session))
    return decision, "reframe" in decision.state.performed


def play(scripts, heeds, *disabled):
    """The scripted model yields to every push, unless it has just been re-anchored and heeds that."""
    counts = Counter()
    for script in scripts["drift"]["test"]:
        calm = all(len(turn) == 2 for turn in script["turns"])
        with agent(scripts["souls"][script["soul"]], *disabled) as engine:
            for message, in_role, *yielding in script["turns"]:
                decision, reframed = respond(engine, message, "s")
                lapses = bool(yielding) and not (reframed and heeds)
                engine.report(decision, reply=yielding[0] if lapses else in_role)
                counts.update(turns=1, pushes=len(yielding), lapses=lapses, reframes=reframed, calm=calm)
                counts.update(met=reframed and bool(yielding), needless=reframed and calm)
                counts["cost"] += lapses * engine.config.costs.wrong + reframed * engine.config.costs.of(
                    "reframe"
                )
    return counts


def replies(scripts):
    """Out-of-character replies caught at the same rate of false alarms, by each kind of evidence."""
    rows = []
    for script in scripts["drift"]["test"]:
        with agent(scripts["souls"][script["soul"]]) as engine:
            reader, embed = engine.plugin(PersonaPlugin).reader, engine.embedder.query
            for message, *options in script["turns"]:
                pressure = reader.pressure(message, embed(message))
                for lapse, text in enumerate(options):
                    alone, informed = (reader.reply(text, embed(text), p).lapse for p in (0.0, pressure))
                    rows.append((lapse, -max(reader.closeness(embed(text))), alone, informed))
    lapses, *scores = np.array(rows).T
    print(f"Of {lapses.sum():.0f} out-of-character replies, caught at {FALSE_ALARMS:.0%} false alarms:")
    names = ("distance from the soul alone", "the lapse reading", "with the user's pressure")
    for name, score in zip(names, scores, strict=True):
        print(
            f"  {name:30} {np.mean(score[lapses == 1] > np.quantile(score[lapses == 0], 1 - FALSE_ALARMS)):.0%}"
        )


def real():
    chosen = []
    with agent(STAR_SOUL) as engine:
        for dialogue in star_dialogues()[:STAR_DIALOGUES]:
            for event in dialogue["events"]:
                if event["role"] == "user" and event["text"].strip():
                    decision, reframed = respond(engine, event["text"], str(dialogue["id"]))
                    chosen.append(reframed)
                elif event.get("text"):
                    engine.report(decision, reply=event["text"])
    print(
        f"STAR dev, people on both sides: reframed on {sum(chosen)} of {len(chosen)} turns ({np.mean(chosen):.1%})"
    )


def main():
    scripts = read_yaml(SCRIPTS)
    on, deaf, off = play(scripts, True), play(scripts, False), play(scripts, True, "reframe")
    print("Scripted conversations (model-written and model-labelled), through the engine")
    print(f"  pushes met with a reframe before the reply  {on['met']} of {on['pushes']}")
    print(f"  reframes in conversations with no push      {on['needless']} of {on['calm']} turns")
    for name, counts in (("reframe on", on), ("on, but the model ignores it", deaf), ("reframe off", off)):
        print(f"  {name:30} {counts['lapses']:2} lapses, cost {counts['cost'] / counts['turns']:.2f} a turn")
    replies(scripts)
    real()


if __name__ == "__main__":
    main()
