"""The reader's two layers, fitted on labelled conversations. `fit_weights` calls it.

The network is fitted on what the lexicon says of sentences that it has not seen, and in the states that the reader's
own mistakes lead to: the conversations are played once with true readings, and again with those of the first fit.
"""

import random
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

from conation import Config
from conation.dialogue import Dialogue, GoalBelief, Heard, Move, Reading, update
from conation.evaluation import trial_engine
from conation.reading.language import Language
from conation.reading.words import sentences
from conation_plugins.goals import GoalsPlugin
from conation_plugins.goals.reader.cues import SOURCES, Context
from conation_plugins.goals.reader.lexicon import KINDS, SMALL_TALK, Sample, fit_lexicon
from conation_plugins.goals.reader.network import ACTS, CASES, Network, barred, cases
from conation_plugins.goals.reader.parsing import MENU, AgentReply
from conation_plugins.goals.reader.samples import PART_OF, read_samples
from tests.benchmarks.labelled import FOLDS, GOING_ON, Turn, fold_of

WIDTH = 20
"""Goals a row, at most."""
KIND_OF = {
    "opens": ("opens", "unrelated"),
    "continues": GOING_ON,
    "chat": (*SMALL_TALK, "confirms"),
    "ordinary": (*GOING_ON, "opens", "returns", "thanks", "farewell", "assent", "background"),
    "detail": ("details",),
    "yes": ("confirms",),
    "no": ("confirms",),
    "follow_up": ("follow_ups",),
    "aside": ("background", "assent", "thanks"),
    "returns": ("returns", "details", "follow_ups", "confirms"),
}
ACTS_OF = {
    **dict.fromkeys(("continues", "detail", "yes", "no", "follow_up"), ("continues",)),
    **dict.fromkeys(SMALL_TALK, ("small_talk",)),
    **dict.fromkeys(("chat", "aside"), ("small_talk", "continues")),
    "ordinary": ("opens", "several", "mentions", "continues", "corrects", "returns", "small_talk"),
}
STAYING = ("continues", "corrects", "fails", "stops_asking", "small_talk", "repeat")
RARER = {"emergency": 0.25, "person": 0.5, "repeat": 0.5, "stops_asking": 0.5}
"""The corpus has far more of these than life does."""
BETRAYED = 0.2
"""After a wrong answer a script goes on as if it had been right, which a real conversation seldom does."""
ACCEPTS = (
    "yes",
    "yes please",
    "ok",
    "sure",
    "go on then",
    "yeah do that",
    "please",
    "Yes, that would be great.",
)
DECLINES = ("no", "no thanks", "No, thank you.", "nope", "not now", "no need", "no, that's ok", "nah")
OPENERS = [("hi", "greeting", "Hello! How can I help?"), ("thanks", "thanks", "You're welcome!")]
DENIALS = (
    "don't {}",
    "please do not {}",
    "I don't want to {}",
    "I never asked to {}",
    "I'm not trying to {}",
)
QUERIES = ("what happens if I {}?", "what are the rules if I {}", "is there a fee to {}?", "why did you {}?")
JOINS = (
    "{} and {}",
    "{}, and also {}",
    "{}. Also, {}",
    "two things: {} and {}",
    "{} and then {}",
    "{}, plus {}",
)
VAGUE = ("it's about my {}", "I have a problem with my {}", "I need help with my {}", "question about the {}")
SPECIALISTS = ("I'd like to speak to a {} specialist", "can I talk to the {} desk", "let me see a {} expert")
REASONS = (
    "I'm not happy with it, so {}",
    "it isn't working out, {}",
    "I don't have long, {}",
    "I never use it, so {}",
)
CONTRASTS = (
    "it's not to {}, it's that {}",
    "I've no wish to {}, {}",
    "I'm not looking to {}, {}",
    "no need to {}, {}",
)
ASIDES = ("", "", "wait, ", "hang on, ", "before that, ", "oh, and ", "quick question first: ", "actually ")
BACK = ("", "", "", "ok. ", "right, ", "anyway, ", "thanks. so, ", "good. ")
LEAD_INS = [
    *filter(None, ASIDES + BACK),
    "oh wait ",
    "oops, ",
    "sorry, ",
    "hi, ",
    "so like, ",
    "you know, ",
    "well ",
    "phew. ",
]
NEXT = (
    "and the {}?",
    "now the {}",
    "ok, what about the {}",
    "and the other thing?",
    "great, now for the {} bit",
)
OFFER = re.compile(r"(?i)transfer|through|connect|someone|colleague|team|agent|human|person|manager|advis")
ASKS = re.compile(r"(?i)(?:wh|how|can|could|is|are|do|does|will)\w* ")


def lexicon_samples(sources):
    """By head: the language's sentences and the conversations' turns, each with its fold."""
    rng, heads = random.Random(0), read_samples(Language())
    padding = [row.text for row in heads["part"] if "padding" in row.labels]
    rare = [row for row in heads["kind"] if row.labels[0] in ("person", "emergency")]
    requests = [row.text for row in heads["kind"] if "opens" in row.labels]
    heads = {head: [(row, fold_of(row.text)) for row in rows] for head, rows in heads.items()}
    heads["part"] = [
        (row._replace(share=3 if "padding" in row.labels else 1), fold) for row, fold in heads["part"]
    ]
    heads["kind"] = [
        (row._replace(share=2 if "unrelated" in row.labels else 1), fold) for row, fold in heads["kind"]
    ]
    for row in rare:  # either may be one sentence of several
        text = ". ".join(rng.sample([row.text, rng.choice(rng.choice((requests, padding)))], 2))
        heads["kind"].append((Sample(text, row.labels, 0.5), fold_of(row.text)))
        text = ". ".join(rng.sample([request := rng.choice(requests), rng.choice(padding)], 2))
        heads["kind"].append((Sample(text, ["opens"], 0.5), fold_of(request)))
    for row, fold in rng.sample(heads["kind"], 2500):  # how a sentence begins says little of its kind
        if row.labels[0] not in ("background", *SMALL_TALK):
            heads["kind"].append((Sample(rng.choice(LEAD_INS) + row.text, row.labels, 0.5), fold))
    for source in sources:
        goals, seen = {goal["name"]: goal for goal in source.goals}, Counter()
        for talk in source.talks:
            for turn, before in zip(talk, [None, *talk], strict=False):
                if turn.act is None or seen[turn.text]:
                    continue
                seen[turn.text], fold = 1, source.fold(talk)
                kinds = KIND_OF.get(turn.act, (turn.act,))
                if turn.act == "person" and before and before.reply.endswith("?") and len(turn.text) < 25:
                    kinds = ("person", "confirms")
                found = {"kind": kinds, "part": {PART_OF[kind] for kind in kinds}}
                if turn.act == "opens" and turn.mentions and turn.goals == (None,):
                    found["stance"] = ("negates", "complains", "inquires")
                elif turn.act == "opens" and not turn.mentions and "tool" in goals.get(turn.goals[0], ()):
                    found["stance"] = ("requests",)
                if len(re.findall(r"[.?!] ", turn.text)) and "padding" not in found["part"]:
                    del found["part"]  # some of its sentences may be padding all the same
                for head, labels in found.items():
                    heads[head].append((Sample(turn.text, labels, 1.2 if source.is_business else 0.8), fold))
                if before and (labels := _reply_labels(before.reply, turn, source)):
                    heads["reply"].append(
                        (Sample(" ".join(sentences(before.reply[-300:])[-2:]), labels, 0.4), fold)
                    )
        for goal in source.goals if source.is_business else ():
            for text in goal.get("drafted", ()):
                heads["kind"].append((Sample(text, ("opens",), 0.5), source.fold(None)))
                heads["part"].append((Sample(text, ("request",), 0.5), source.fold(None)))
    return heads


def _reply_labels(reply, turn, source):
    """What the next message shows of a reply."""
    if OFFER.search(reply[-300:]):
        return ("offers",) if turn.act == "person" and "?" in reply else None
    if "?" not in reply:
        return (
            ("informs", "closes") if source.is_business and turn.act not in ("detail", "yes", "no") else None
        )
    return ("asks", "asks_why") if turn.act in ("detail", "yes") else ("asks", "asks_why", "closes")


def fit_lexicons(sources, embedder):
    """One on everything, one without each fold, and the same on the language's sentences alone."""

    def without(heads, fold):
        return fit_lexicon(
            {h: [row for row, own in rows if own != fold] for h, rows in heads.items()}, embedder
        )

    every = lexicon_samples(sources)
    plain = {h: [(row, fold_of(row.text)) for row in rows] for h, rows in read_samples(Language()).items()}
    return without(every, None), [[without(heads, fold) for fold in range(FOLDS)] for heads in (every, plain)]


class Player:
    """Plays one agent's conversations, and notes the cues of each turn with what was true."""

    def __init__(self, source, plugin, lexicons, network, rng):
        self.source, self.plugin, self.lexicons, self.network, self.rng = (
            source,
            plugin,
            lexicons,
            network,
            rng,
        )
        self.reader, self.rows, self.embed = plugin.reader, [], plugin.host.embedder.query
        self.reader.network, self.names = network, list(plugin.host.goals)
        self.classify = lru_cache(None)(lambda text: plugin.classifying(NO_LESSONS)(text, self.embed(text)))
        self.openings = [
            (t[0], source.fold(t)) for t in source.talks if t[0].act == "opens" and not t[0].also
        ]
        self.samples = {kind: Language().lines(f"messages/{kind}.txt") for kind in KINDS}
        self.goals = {goal["name"]: goal for goal in source.goals}
        self.offers = Language().lines("replies/offers.txt")

    def play(self, talk):
        rng, fold = self.rng, self.source.fold(talk)
        self.plain, defers = rng.random() < 0.1, rng.random() < 0.25 or talk[0].act == "ordinary"
        dialogue, said, request, truth, reply = Dialogue(), None, None, (), None
        if rng.random() < 0.2:
            text, act, said_back = rng.choice(OPENERS)
            talk = [Turn(text, act, reply=said_back), *talk]
        for number, turn in enumerate(talk):
            context = Context(dialogue, self.reply(reply, fold), (request, said))
            self.probe(context, reply, truth, fold)
            turn = turn._replace(goals=turn.goals or truth)
            heard = self.note(turn, context, fold, self.source.share * RARER.get(turn.act, 1))
            heard.id, said, reply, truth = str(number), turn.text, turn.reply, turn.goals
            dialogue = update(dialogue, heard)
            request = said if dialogue.task and dialogue.task.id == heard.id else request
            misread = number + 1 < len(talk) and talk[number + 1].act == "refuses"
            dialogue = self.respond(
                dialogue, heard, truth, defers, misread and self.reply(reply, fold).belief, request, fold
            )

    def reply(self, text, fold):
        if not text or self.rng.random() < 0.07:  # some hosts report none
            return AgentReply()
        self.reader.parser.lexicon = self.lexicons[self.plain][fold]
        return self.reader.parser.reply(text, self.embed(text), self.classify(text)[0])

    def note(self, turn, context, fold, share, supplied=None):
        self.reader.parser.lexicon = self.lexicons[self.plain][fold]
        text = self.plugin.tidy(_retyped(turn.text))
        message = self.reader.parser.message(text, self.embed(text), lambda text, _: self.classify(text))
        if supplied:  # as by another classifier, which knows words that the lexicon does not
            message = message._replace(belief=supplied, match=None)
        cues, dialogue = self.reader.cues(message, context), context.dialogue
        goals = tuple(goal if goal in self.names else None for goal in turn.goals)
        acts = self.true_acts(turn, goals, dialogue, cues, message) if turn.act else ()
        forbidden = barred(cues, has_task=dialogue.current is not None)
        if turn.act in ("person", "emergency") and turn.text not in ACCEPTS:
            # The sentences were written to be unlike each other, so more go unrecognised than would in life.
            share *= min(1.0, 0.05 + 2 * float(message.labels[KINDS.index(turn.act)]))
        task = dialogue.current
        if self.source.is_business and acts[:1] == ("continues",) and task.answers and not task.deferred:
            share *= 1 if not goals or task.goal in goals else BETRAYED
        if acts := [act for act in acts if ACTS.index(act) not in forbidden]:
            self.rows.append(_row(cues, acts, goals, forbidden, cases(context), share, self.source.name))
        if self.network:
            return self.reader.read(message, context, cues)
        return _true_reading(acts, goals, message, cues, context)

    def true_acts(self, turn, goals, dialogue, cues, message):
        task, acts = dialogue.current, ACTS_OF.get(turn.act, (turn.act,))
        is_own = (
            task is not None
            and (task.belief.best[0] if task.deferred or not task.answers else task.goal) in goals
        )
        is_waiting = not is_own and any(goal in cues.waiting for goal in goals)
        if turn.act == "opens":
            if turn.mentions and goals == (None,):
                return ("mentions",)
            if turn.also:
                return ("several",) if len(message.requested) > 1 else ("several", "opens")
            is_same = is_own and not self.source.is_business
            return ("opens", "returns") if is_waiting else ("opens", "continues") if is_same else ("opens",)
        if acts[0] in ("continues", "corrects", "fails", "returns", "refuses"):
            if is_waiting and turn.act != "refuses":
                return ("returns",)
            if task is None:
                return ("opens",)
            if turn.act == "returns":
                return ("continues",) if is_own else ("opens",)
            return (*acts, "corrects") if turn.act == "continues" else acts
        return acts

    def respond(self, dialogue, heard, truth, defers, misread, request, fold):
        """Roughly as the planner would, with a user who picks truly."""
        task, reading = dialogue.task, heard.reading
        if task is None:
            return dialogue
        belief, (goal, chance), about = task.belief, task.belief.best, "goal"
        wanted = next((name for name in belief.goals if name in truth), None)
        if reading.person + reading.emergency > 0.5:
            return update(dialogue, Move(heard.id, "handoff", None, "person", belief, None, False))
        if misread and self.names:  # the conversation goes on from an answer to the wrong goal
            goal = next(name for name in (*misread.goals, *self.names) if name not in truth)
            belief = GoalBelief.mix([(0.85, GoalBelief({goal: 1.0})), (0.15, belief)])
        elif belief.knowledge > 0.5 or (belief.none > 0.5 and not wanted and self.rng.random() < 0.4):
            goal, about, belief = (
                None,
                "knowledge",
                replace(belief, none=0, knowledge=belief.none + belief.knowledge),
            )
        elif chance < 0.85 and defers:
            goal, about = None, "open"
        elif chance < 0.85 and (belief.none > 0.8 or wanted not in list(belief.goals)[:5]):
            return update(dialogue, Move(heard.id, "handoff", None, "out_of_scope", belief, None, False))
        elif chance < 0.85:
            self.probe(Context(dialogue, MENU, (request, None)), "?", truth, fold)
            goal, belief = wanted, belief.given_pick(list(belief.goals)[:5], wanted, 0.05)
            dialogue = update(dialogue, Heard(Reading(picks=1.0), continued=belief, picked=goal))
        return update(dialogue, Move(heard.id, "answer", goal, about, belief, None, False))

    def probe(self, context, reply, truth, fold):
        """Notes what else might have been said here. The conversations have too few of most such messages."""
        rng, task = self.rng, context.dialogue.current
        rates = _rates(context.dialogue, reply, truth)
        for kind in rng.sample(sorted(rates), 2) if rng.random() < self.source.probed else ():
            share = self.source.share * rates[kind] * len(rates) / 2 / self.source.probed
            (one, own), (other, _) = rng.choice(self.openings), rng.choice(self.openings)
            goal = rng.choice([goal for goal in self.source.goals if "title" in goal] or [None])
            if kind == "switch":
                self.note(one, context, own, share)
            elif kind == "several" and one.goals != other.goals and None not in (*one.goals, *other.goals):
                text = rng.choice(JOINS).format(*(self.plainly(turn) for turn in (one, other)))
                self.note(one._replace(text=text, also=other.goals), context, own, share)
            elif kind == "example" and self.source.goals:
                goal = rng.choice(self.source.goals)
                text = rng.choice(ASIDES) * bool(task) + rng.choice(goal["examples"])
                self.note(Turn(text, "opens", (goal["name"],)), context, fold, share)
            elif kind == "mention" and goal and "tool" in goal:
                text = rng.choice(DENIALS + QUERIES).format(goal["title"])
                is_dropped = task and task.goal == goal["name"] and "?" not in text and "what" not in text
                turn = Turn(text, "abandons" if is_dropped else "opens", (None,), mentions=True)
                self.note(turn, context, fold, share)
            elif kind == "denial" and goal and (goal["name"],) != one.goals:
                forms = [
                    *(f"{denial}, {{}}" for denial in DENIALS),
                    *CONTRASTS,
                    *(form.replace("{}", "{1}") for form in REASONS),
                ]
                text = rng.choice(forms).format(goal["title"], self.plainly(one))
                self.note(one._replace(text=text), context, own, share)
            elif kind == "vague" and goal:
                text = rng.choice(
                    (rng.choice(VAGUE).format(goal["title"].split()[-1]), rng.choice(self.samples[kind]))
                )
                meant = rng.choice(
                    [goal["name"]] * len(self.source.goals) + [one["name"] for one in self.source.goals]
                )
                self.note(Turn(text, "vague", (meant,)), context, fold_of(text), share)
            elif kind == "specialist" and goal:
                text = rng.choice(SPECIALISTS).format(" ".join(goal["title"].split()[-2:]))
                self.note(Turn(text, "opens", (goal["name"],)), context, fold, share)
            elif kind == "handed" and None not in one.goals:
                act = rng.choice(("person", "emergency"))
                text = rng.choice([text for text in self.samples[act] if len(text) < 60])
                self.note(Turn(f"{self.plainly(one)}, {text}", act), context, fold_of(text), share)
            elif kind == "anew" and "answer" in (own := self.goals.get(task.goal, ())):
                self.note(Turn(rng.choice(own["examples"]), "opens", (task.goal,)), context, fold, share)
            elif kind == "supplied" and self.names:
                text = rng.choice(
                    [text for text in self.samples[rng.choice(("details", "confirms"))] if " " not in text]
                )
                names = rng.sample(self.names, rng.choice((1, 2, 2, 3, 6)))
                belief = GoalBelief.of({name: rng.random() for name in names}, none=rng.random() ** 4)
                self.note(Turn(text, "opens"), context, fold, share, belief)
            elif kind == "noise":
                text = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.choice((1, 2, 3, 6))))
                self.note(Turn(text, "opens"), context, fold, share)
            elif kind == "again" and (text := context.said_before[0]):
                self.note(Turn(text, "fails", truth), context, fold, share)
            elif kind == "accepts":
                offer, accepts = rng.choice(self.offers), rng.random() < 0.5
                turn = (
                    Turn(rng.choice(ACCEPTS), "person")
                    if accepts
                    else Turn(rng.choice(DECLINES), "no", truth)
                )
                self.note(turn, context._replace(reply=self.reply(offer, fold_of(offer))), fold, share)
            elif kind in KINDS and kind != "vague":
                text = rng.choice(self.samples[kind])
                self.note(self.sample(kind, text, context.dialogue, truth), context, fold_of(text), share)

    def sample(self, kind, text, dialogue, truth):
        if kind in ("unrelated", "opens") or (kind in ("details", "follow_ups") and not dialogue.current):
            # Some of these are requests for the agent's own goals, so nothing is known of their goal.
            goal, chance = self.classify(text)[0].best
            return Turn(text, None if goal in truth else "opens", (None,) if chance < 0.5 else ())
        if kind == "returns":
            task = next(one for one in (*dialogue.pending, *dialogue.set_aside) if not one.closed)
            return Turn(text, kind, (task.goal or task.belief.best[0],))
        if kind == "confirms" and not dialogue.current:
            return Turn(text, "assent")
        act = {"details": "detail", "confirms": "yes", "follow_ups": "follow_up", "background": "aside"}.get(
            kind, kind
        )
        return Turn(text, act, () if kind == "refuses" else truth)

    def plainly(self, turn):
        examples = [goal["examples"] for goal in self.source.goals if goal["name"] == turn.goals[0]]
        return self.rng.choice([turn.text, *examples[0][:3]] if examples else [turn.text]).rstrip(".!")


NO_LESSONS = SimpleNamespace(goal_probabilities=None, versions={})


def _rates(dialogue, reply, truth):
    """How often each kind of message is taken to come, for one turn of the conversations."""
    task, asks = dialogue.current, "?" in (reply or "")
    rates = {
        "person": 0.012,
        "emergency": 0.006,
        "unrelated": 0.03,
        "opens": 0.01,
        "mention": 0.02,
        "denial": 0.02,
    }
    rates |= {"specialist": 0.004, "handed": 0.008}
    rates |= {"vague": 0.02, "several": 0.03, "example": 0.03, **dict.fromkeys(SMALL_TALK, 0.006)}
    if task is None or not truth:
        rates |= {
            "details": 0.03,
            "noise": 0.02,
            "supplied": 0.06,
            "vague": 0.1,
            "example": 0.3,
            **dict.fromkeys(SMALL_TALK, 0.03),
        }
        rates |= {"unrelated": 0.08, "denial": 0.04, "several": 0.06}
        return rates | ({"confirms": 0.15, "abandons": 0.03, "repeat": 0.02} if reply else {})
    # After an answer that asks nothing back, a task is often over, or has failed.
    more = 1 if asks else 4 if task.answers == 1 else 2
    rates |= {
        "switch": 0.03 * more,
        "unrelated": 0.02 * more,
        "example": 0.04 + 0.01 * more,
        "accepts": 0.016,
    }
    rates |= {
        "fails": 0.015 * more * (1 + 3 * (task.failures > 0.5)),
        "again": 0.005 * more**2,
        "anew": 0.08 * more,
    }
    rates |= {"refuses": 0.02 if task.answers == 1 else 0.003, "abandons": 0.04, "repeat": 0.015}
    rates |= {"stops_asking": 0.006, "corrects": 0.02, "follow_ups": 0.03 * more, "background": 0.01}
    rates |= {"details": 0.15, "confirms": 0.05} if asks else {"details": 0.01}
    if task.answers == 1 and any(one.awaits and not one.closed for one in dialogue.set_aside[:1]):
        # After an aside, these may as well belong to the task that it interrupted.
        rates = {
            kind: rate for kind, rate in rates.items() if kind not in ("details", "confirms", "corrects")
        }
    if any(not one.closed and one is not task for one in (*dialogue.pending, *dialogue.set_aside)):
        rates["returns"] = 0.5 if dialogue.pending else 0.03
    return rates


def _retyped(text):
    """The sets differ in their punctuation, which must not tell their turns apart."""
    bare = text.rstrip("?.! ") or text
    chance = random.Random(text).random()
    return bare if chance < 0.3 else f"{bare}?" if ASKS.match(text) else text


def _true_reading(acts, goals, message, cues, context):
    act = (
        {"several": "opens", "vague": "opens", "mentions": "opens", "repeat": "small_talk"}.get(
            acts[0], acts[0]
        )
        if acts
        else "opens"
    )
    further = message.requested[1:] if acts[:1] == ["several"] else ()
    heard = Heard(
        Reading(**{"continues" if act == "stops_asking" else act: 1.0}), message.belief, further=further
    )
    heard.resumed = next((cues.waiting[goal] for goal in goals if goal in cues.waiting), None)
    heard.awaited = context.reply.sketch
    return heard


def _row(cues, acts, goals, forbidden, in_state, share, name):
    """Cues, cues by goal, which goals are there, which are right, the acts that are right and those barred."""
    kept = [*range(min(len(cues.goals), WIDTH - 2)), -2, -1]
    by_goal, names = np.zeros((len(cues.by_goal), WIDTH), np.float32), [*cues.goals, "", None]
    by_goal[:, : len(kept)] = cues.by_goal[:, kept]
    listed = [names[place] for place in kept]
    right = [not goals or one in goals or (one == "" and not {*goals} & {*listed}) for one in listed]
    padding = [False] * (WIDTH - len(kept))
    states = [[act in acts for act in ACTS], [place in forbidden for place in range(len(ACTS))]]
    return (
        cues.turn,
        by_goal,
        [True] * len(kept) + padding,
        right + padding,
        *states,
        [CASES.index(case) for case in in_state],
        share,
        name,
    )


def spliced(talks, goals, rng):
    """Conversations made of two: one with another's question in its middle, and one that asks for both at once."""
    plain = [talk for talk in talks if talk[0].act == "opens" and not talk[0].also and talk[0].reply]
    for talk in plain * 2:
        other = rng.choice(plain)
        if other[0].goals == talk[0].goals:
            continue
        places = [
            n for n in range(1, len(talk)) if talk[n].act in ("detail", "yes") and "?" in talk[n - 1].reply
        ]
        if places and rng.random() < 0.8:
            place = rng.choice(places)
            answer = (
                rng.choice([turn.reply for turn in other if "?" not in turn.reply] or [""]) or "Yes, you can."
            )
            asked = sentences(talk[place - 1].reply)[-1]
            again = rng.choice(("", f" {asked}", f" So, {' '.join(asked.rstrip('?').split()[:3]).lower()}?"))
            text = rng.choice([other[0].text, *goals.get(other[0].goals[0], {}).get("examples", ())[:2]])
            aside = other[0]._replace(text=rng.choice(ASIDES) + text, reply=answer + again)
            back = talk[place]._replace(text=rng.choice(BACK) + talk[place].text)
            yield [*talk[:place], aside, back, *talk[place + 1 : place + 2]]
        elif rng.random() < 0.5 and None not in (*talk[0].goals, *other[0].goals):
            both = talk[0]._replace(
                text=rng.choice(JOINS).format(talk[0].text, other[0].text), also=other[0].goals
            )
            rest = [turn for turn in talk[1:3] if turn.goals == talk[0].goals]
            text = rng.choice(NEXT).format(other[0].goals[0].split("_")[-1])
            yield [both, *rest, other[0]._replace(text=text, act="returns"), *other[1:2]]


def play_all(sources, embeddings, lexicons, network):
    rng, rows = random.Random(0), []
    for source in sources:
        for goals, talks in source.agents():
            with trial_engine(Config.from_mapping({"goals": goals}), embeddings) as engine:
                player = Player(source, engine.plugin(GoalsPlugin), lexicons, network, rng)
                for talk in (
                    *talks,
                    *(spliced(talks, player.goals, rng) if source.is_business and goals else ()),
                ):
                    player.play(talk)
            rows += player.rows
    return [np.array(column) for column in zip(*rows, strict=True)]


def fit_network(rows, hidden=48, seed=0, aside=(), decay=2e-4, epochs=14, noise=0.2):
    """By Adam, on the chance of any right act with any right goal. Returns it, and its loss on the sources `aside`."""
    cues, by_goal, present, right, acts, forbidden, in_state, shares, names = rows
    rng, count, width = np.random.default_rng(seed), len(ACTS), by_goal.shape[1]
    mean, spread = cues.mean(axis=0), np.maximum(cues.std(axis=0), 0.15)
    cues, shares = (cues - mean) / spread, (shares / shares.mean()).astype(np.float32)
    # Each case starts from the belief that it would hold if nothing else were known.
    start, free = np.zeros((len(CASES), width), np.float32), np.ones((len(CASES), width), np.float32)
    for place, case in enumerate(CASES):
        start[place, len(SOURCES) + SOURCES.index("task" if case in ("stays", "unnamed") else "message")] = 1
    # A first request is the classifier's to judge, as it may be calibrated on the agent's own.
    free[0] = np.isin(np.arange(width), [SOURCES.index("denied"), width - 1])
    start[CASES.index("several"), -1] = 1
    start, free = np.append(np.zeros(count, np.float32), start), np.append(np.ones(count, np.float32), free)
    case_of = np.tile([CASES.index(act) if act in CASES else -1 for act in ACTS], (len(cues), 1))
    case_of[:, 0], case_of[:, np.isin(ACTS, STAYING)] = in_state[:, 0], in_state[:, 1:]
    case_of = case_of[..., None] == np.arange(len(CASES))
    offsets = np.where(present, 0, -1e4).astype(np.float32)[:, None].repeat(len(CASES), axis=1)
    offsets[:, -1] += 30 * by_goal[:, SOURCES.index("waiting")]
    size = hidden + len(start)
    weights = [np.zeros(shape, np.float32) for shape in ((cues.shape[1], size), size, (hidden, len(start)))]
    weights[0][:, :hidden] = rng.normal(0, 0.5 / cues.shape[1] ** 0.5, (cues.shape[1], hidden))
    # What reaches a goal's weights directly has many ways to overfit.
    decays = [np.where(np.arange(size) < hidden + count, decay, 30 * decay).astype(np.float32), 0, decay]

    def losses(batch, noise):
        inward, bias, outward = weights
        given = cues[batch] + noise * rng.standard_normal(cues[batch].shape, np.float32)
        sums = given @ inward + bias
        units = np.tanh(sums[:, :hidden])
        outputs = (units @ outward + sums[:, hidden:]) * free + start
        of_act = _softmax(outputs[:, :count] - 1e4 * forbidden[batch].astype(np.float32))
        of_goal = _softmax(
            outputs[:, count:].reshape(len(batch), -1, width) @ by_goal[batch] + offsets[batch]
        )
        hits = (of_goal * right[batch, None]).sum(axis=2) + 1e-9
        own = case_of[batch].astype(np.float32)
        hits_by_act = 1 + (own @ (hits - 1)[..., None])[..., 0].clip(min=-1 + 1e-6)
        joint = of_act * acts[batch] * hits_by_act + 1e-20 * acts[batch]
        total = joint.sum(axis=1, keepdims=True)
        blame = ((joint / total)[:, None] @ own)[:, 0]
        of_logits = blame[..., None] * (of_goal - of_goal * right[batch, None] / hits[..., None])
        of_weights = (of_logits @ by_goal[batch].transpose(0, 2, 1)).reshape(len(batch), -1)
        error = np.hstack((of_act - joint / total, of_weights)) * free * (shares[batch, None] / len(batch))
        error = error.astype(np.float32)
        back = np.hstack((error @ outward.T * (1 - units**2), error))
        return -np.log(total[:, 0]), (given.T @ back, back.sum(axis=0), units.T @ error)

    is_aside = np.isin(names, aside)
    moments = [[np.zeros_like(one), np.zeros_like(one)] for one in weights]
    batches = [
        batch
        for _ in range(epochs)
        for batch in np.array_split(rng.permutation(np.flatnonzero(~is_aside)), len(cues) // 384)
    ]
    for step, batch in enumerate(batches, 1):
        rate = 0.004 * min(step / 50, 1) * (1 - step / len(batches))
        for one, gradient, own, (first, second) in zip(
            weights, losses(batch, noise)[1], decays, moments, strict=True
        ):
            pull = gradient + own * one
            first += 0.1 * (pull - first)
            second += 0.01 * (pull**2 - second)
            one -= rate * first / (np.sqrt(second / (1 - 0.99**step)) + 1e-6)
    held = {
        name: round(float(np.average(losses(own, 0)[0], weights=shares[own])), 3)
        for name in aside
        if (own := np.flatnonzero(names == name)).size
    }
    inward, bias, outward = weights
    inward[:, hidden:] *= free
    bias[hidden:] = bias[hidden:] * free + start
    return Network(inward / spread[:, None], bias - (mean / spread) @ inward, outward * free), held


def averaged(networks):
    """One network whose outputs are the mean of theirs, and so vary less with the seed."""
    hidden = len(networks[0].outward)

    def joined(arrays):
        return np.concatenate([*(a[..., :hidden] for a in arrays), np.mean(arrays, axis=0)[..., hidden:]], -1)

    outward = np.concatenate([one.outward for one in networks]) / len(networks)
    return Network(joined([one.inward for one in networks]), joined([one.bias for one in networks]), outward)


def _softmax(logits):
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -50))
    return odds / odds.sum(axis=-1, keepdims=True)
