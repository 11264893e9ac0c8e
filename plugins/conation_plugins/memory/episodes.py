"""Users' messages become episodes off the reply path. The decision log is the queue, so a crash loses none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from conation.embedding import Vectors
from conation.plugin import Collection, Decision, Record
from conation.voting.gate import verdict
from conation.voting.outliers import Outliers
from conation_plugins.memory.index import Shelf
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import CURSOR, FORGOTTEN, MEMORIES, Memories, memory_record
from conation_plugins.memory.salience import HISTORY, describe
from conation_plugins.memory.vectors import fold

BATCH = 200
FEW = 8
"""First episodes that are quick to load later, if their user ever comes back."""
MAX_CHARACTERS = 4000
OUTLIER_DIMENSIONS = 128
OUTLIER_HISTORY = 100
"""Episodes that a user needs before any can be called unusual."""


def record_episodes(library: Library, tenant: str, user: str, vectors: Mapping[str, Vectors]) -> None:
    """Store the user's messages that are not yet episodes. `vectors` has those already embedded, by decision."""
    store, collection = library.host.store, Collection(MEMORIES, tenant, user)
    cursor = store.get(collection, CURSOR)
    log = store.conversations.history(tenant, user=user, after=cursor.data["sequence"] if cursor else 0)
    while batch := list(islice(log, BATCH)):
        said = [logged.decision for logged in batch if (logged.decision.message or "").strip()]
        said = [one for one in said if library.lexicon.to_forget(one.message or "") is None]
        said = [one for one in said if FORGOTTEN not in (one.message or "")]
        if not said:
            continue
        memories = library.memories(tenant, user)
        records = _episodes(library, memories, said, vectors)
        verdicts = Counter(record.data["verdict"] for record in records)
        with (
            library.host.telemetry.operation("create_memory") as span,
            library.writing(said[0].id) as transaction,
        ):
            transaction.lock(collection)
            cursor = transaction.get(collection, CURSOR)
            # Another process may have got here first.
            if cursor is not None and cursor.data["sequence"] >= batch[-1].sequence:
                continue
            transaction.put(collection, *records, Record(CURSOR, {"sequence": batch[-1].sequence}))
            span.returning(verdicts)
        if memories or len(batch) > FEW:  # so that no reply has to wait for the view to catch up
            library.memories(tenant, user)
        for name, count in verdicts.items():
            library.stored.add(count, {"verdict": name})


def _episodes(
    library: Library, memories: Memories | None, said: Sequence[Decision], known: Mapping[str, Vectors]
) -> list[Record]:
    texts = [(decision.message or "")[:MAX_CHARACTERS] for decision in said]
    unknown = [text for decision, text in zip(said, texts, strict=True) if decision.id not in known]
    embedded = iter(library.host.embedder.documents(unknown) if unknown else ())
    vectors = np.stack([known[decision.id] if decision.id in known else next(embedded) for decision in said])

    earlier = memories.index.latest(HISTORY, Shelf.EPISODES | Shelf.ARCHIVE) if memories else []
    history = memories.index.vectors(entry.key for entry in earlier) if memories else vectors[:0]
    features = describe(
        [*(entry.text for entry in earlier), *texts],
        np.concatenate([history, vectors]),
        [decision.state.turn - 1 for decision in said],
        library.lexicon,
    )
    shares = library.usefulness(said[0].tenant).gate(said[0].user).shares(features)
    unusual = np.zeros(len(said), bool)
    if len(history) >= OUTLIER_HISTORY:
        usual = Outliers.fit(fold(history, OUTLIER_DIMENSIONS), heavy_tails=True)
        unusual = usual.flags(fold(vectors, OUTLIER_DIMENSIONS))
    return [
        memory_record(
            f"episode-{decision.id}",
            texts[n],
            vectors[n],
            "episodes",
            decision.at.timestamp(),
            library.next_order(),
            session=decision.session,
            turn=decision.state.turn,
            features=features[n],
            # The forest knows nothing of an outlier's like, so its vote waits for the next reflection.
            verdict="held" if unusual[n] else verdict(shares[n]),
            outlier=bool(unusual[n]),
        )
        for n, decision in enumerate(said)
    ]
