from datetime import UTC, datetime

import numpy as np
import pytest

from conation.reading.language import Language
from conation_plugins.memory.index import Entry, Index, Query, Shelf
from conation_plugins.memory.periods import named_period
from conation_plugins.memory.vectors import Scale
from conation_plugins.memory.words import Lexicon

LEXICON = Lexicon(Language())
FLAT = np.eye(8, dtype=np.float32)[0]


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def index_of(*entries):
    """Every entry has the same vector, so only words, neighbours and time tell them apart."""
    index = Index(8, LEXICON, Scale())
    for entry in entries:
        index.put([(entry, FLAT)])
    return index


def fact(key, text, at=0.0, order=0, thread=None):
    return Entry(key, text, Shelf.FACTS, at, key if thread is None else thread, order)


def keys(index, text, count=10, shelves=Shelf.FACTS):
    return [
        hit.entry.key for hit in index.search(Query(text, FLAT, moment(2024, 6, 1), LEXICON), count, shelves)
    ]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("went camping", "who camped?"),
        ("order ZX81-7", "zx81"),
        ("at the Café", "cafe"),
        ("我住在北京", "北京"),
    ],
)
def test_words_find_what_vectors_cannot(text, query):
    index = index_of(fact("a", "tea again"), fact("b", text), fact("c", "long walks"))
    assert keys(index, query, 1) == ["b"]


@pytest.mark.parametrize(("gap", "second"), [(60, "reply"), (86_400, "other")])
def test_a_reply_is_found_through_its_question_within_one_sitting(gap, second):
    index = index_of(
        fact("reply", "Mostly cello", gap, thread="chat"),
        fact("other", "Lovely weather outside"),
        fact("question", "Which instruments do you play?", 0, thread="chat"),
    )
    assert set(keys(index, "instruments played", 2)) == {"question", second}


def test_a_named_speaker_or_date_picks_among_equals():
    index = index_of(
        fact("march", "Ann: visited Bob", moment(2023, 3, 9)),
        fact("july", "Cy: visited Ann", moment(2023, 7, 2)),
    )
    assert keys(index, "visited", 1) == ["july"]
    assert keys(index, "Ann visited", 1) == ["march"]
    assert keys(index, "visited in March 2023", 1) == ["march"]


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("on 13 October, 2023", (2023, 10, 13)),
        ("October 13th 2023", (2023, 10, 13)),
        ("2023-10-13", (2023, 10, 13)),
        ("in August", (2023, 8, 1)),
        ("in 2021", (2021, 1, 1)),
        ("yesterday", (2024, 5, 30)),
        ("may I march on?", None),
        ("31 February 2023", None),
        ("9999-12-31", None),
    ],
)
def test_periods(query, start):
    period = named_period(query, moment(2024, 6, 1), LEXICON.words)
    assert (period and period[0]) == (start and moment(*start))


def test_many_replacements_leave_the_same_index_as_a_fresh_one():
    rng = np.random.default_rng(0)
    index, last = Index(8, LEXICON, Scale()), {}
    for order in range(1500):
        key = f"k{rng.integers(30)}"
        if order % 7 == 0:
            index.remove(key)
            last.pop(key, None)
        else:
            last[key] = fact(key, " ".join(rng.choice(["red", "fox", "den", "owl"], 3)), 0, order, "chat")
            index.put([(last[key], FLAT)])
    query = Query("red fox", FLAT, 0, LEXICON)
    worn, fresh = (one.search(query, 50, Shelf.FACTS) for one in (index, index_of(*last.values())))
    assert [hit[:2] for hit in worn] == [hit[:2] for hit in fresh]


def test_a_large_index_finds_by_vector_and_by_word_on_the_named_shelves():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(8000, 384)).astype(np.float32) + 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = Index(384, LEXICON, Scale(0.5, 2))
    entries = [
        Entry(str(n), f"note n{n}", Shelf.ARCHIVE if n == 5 else Shelf.FACTS, thread=str(n))
        for n in range(8000)
    ]
    index.put(zip(entries[:7000], vectors, strict=False))
    for item in zip(entries[7000:], vectors[7000:], strict=True):
        index.put([item])

    def best(text, vector, shelves=Shelf.FACTS):
        return index.search(Query(text, vector, 0, LEXICON), 1, shelves)[0].entry.key

    assert [best("nothing", vectors[n]) for n in (0, 6999, 7999)] == ["0", "6999", "7999"]
    assert best("n77", np.full(384, 384**-0.5, np.float32) * 0.7) == "77"
    assert best("n5", vectors[5]) != "5"
    assert best("n5", vectors[5], Shelf.FACTS | Shelf.ARCHIVE) == "5"
