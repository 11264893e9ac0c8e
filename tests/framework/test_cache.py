import os
import shutil
import tempfile
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conation import Engine, cache
from conation.cache import cached
from conation.config import Goal
from conation.embedding import Embedder
from conation.testing import FakeEmbeddings

calls = []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CONATION_CACHE", str(tmp_path / "cache"))
    calls.clear()
    return tmp_path / "cache"


@cached
def describe(value, scale=1):
    calls.append(value)
    return {"text": ascii(value), "numbers": np.arange(3) * scale}


@dataclass
class Pair:
    first: object
    second: object


class Counting(FakeEmbeddings):
    def embed_documents(self, texts):
        calls.extend(texts)
        return super().embed_documents(texts)


# Few and confusable leaves, so that values which a careless key would mix up are drawn often.
leaves = st.sampled_from([None, 0, 1, 1.0, True, "1", "", "a", "a','a", "None", b"a", "\ud800"])
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner)
        | st.dictionaries(leaves, inner, max_size=2)
        | st.builds(Pair, inner, inner)
    ),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(values)
def test_a_cached_result_equals_a_fresh_one(value):
    for _ in range(2):
        assert describe(value)["text"] == ascii(value)


REQUESTS = ["I lost my card", "show my balance", "open an account", "change my pin"]
agents = st.fixed_dictionaries(
    {
        "names": st.permutations(["FAQ_01", "FAQ_02", "FAQ_03", "FAQ_04"]),
        "listed": st.lists(st.sampled_from(["FAQ_01", "FAQ_04"]), unique=True),
        "title": st.sampled_from(["my card", "my pin"]),
        "purpose": st.sampled_from(["", "You run a bank."]),
    }
)


def first_beliefs(agent, cache_path, scratch):
    rows = [f"{text},{name}" for text, name in zip(REQUESTS, agent["names"], strict=True)]
    (file := scratch / "examples.csv").write_text("\n".join(["text,goal", *rows]))
    items = [{"name": name, "title": f"{agent['title']} {name}", "stakes": 5} for name in agent["listed"]]
    config = {"goals": {"file": file, "items": items}, "soul": {"purpose": agent["purpose"]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONATION_CACHE", str(cache_path))
        with Engine({**config, "database": "sqlite://"}, embedder=FakeEmbeddings(32), seed=0) as engine:
            made = [engine.decide(text, session="s", user="u", commit=False) for text in REQUESTS]
    return [(decision.policy, decision.beliefs, decision.homeostasis) for decision in made]


@settings(derandomize=True, deadline=None, max_examples=6, suppress_health_check=list(HealthCheck))
@given(agent=agents)
def test_a_cached_start_equals_a_fresh_one(folder, tmp_path, agent):
    """The folder keeps what the agents before this one left in it."""
    first_beliefs(agent, folder, tmp_path)
    empty = tempfile.mkdtemp(dir=tmp_path)
    for fit in folder.glob("fit-*.npz"):  # these take seconds, and read only built-in sentences
        shutil.copy(fit, empty)
    assert first_beliefs(agent, folder, tmp_path) == first_beliefs(agent, empty, tmp_path)


def test_each_distinct_call_is_computed_once(tmp_path):
    distinct = [
        {"a": 1, "b": 2},
        {"b": 2, "a": 1},
        np.zeros(2),
        np.zeros((1, 2)),
        Goal(name="a"),
        Goal(name="b"),
    ]
    for value in distinct * 2:
        describe(value)
    describe(distinct[0], scale=1)
    assert len(calls) == len(distinct)
    assert describe(distinct[0], 2)["numbers"].tolist() == [0, 2, 4]


def test_a_path_stands_for_its_contents(tmp_path):
    for text in ("one", "one", "two"):
        (file := tmp_path / "file").write_text(text)
        describe(file)
    assert len(calls) == 2


def test_an_edit_to_a_helper_of_the_function_is_noticed(tmp_path, monkeypatch):
    (package := tmp_path / "fitting").mkdir()
    (package / "__init__.py").write_text(
        "from conation.cache import cached\nfit = cached(lambda: {'a': [1]})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for helper in ("A = 1", "A = 2"):
        (package / "helper.py").write_text(helper)
        cache._code_digest.cache_clear()
        __import__("fitting").fit()
    assert len(list(cache.cache_folder().glob("*.npz"))) == 2


def test_what_the_key_could_miss_is_refused():
    with pytest.raises(TypeError, match="cannot make a key of a object"):
        describe(object())
    hidden = 1
    with pytest.raises(TypeError, match="closure"):
        cached(lambda: {"a": hidden})


def test_nothing_is_pickled_or_unpickled(folder):
    with pytest.raises(TypeError, match="Python objects"):
        cached(lambda: {"a": {"b": 1}})()
    describe(1)
    np.savez(next(folder.glob("describe*.npz")), text=np.array([{"planted": 1}]))
    assert describe(1)["text"] == "1"


@pytest.mark.parametrize("kept", [0, 0.5])
def test_damaged_entries_are_made_again(folder, kept):
    vectors = Embedder(Counting()).fixed(["one", "two"])
    describe(1)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)] + b"x" * 200)
    assert describe(1)["text"] == "1"
    assert np.array_equal(Embedder(Counting()).fixed(["one", "two"]), vectors)
    calls.clear()
    Embedder(Counting()).fixed(["one", "two"])
    assert "one" not in calls


def test_a_folder_that_cannot_be_made_only_costs_time(folder, monkeypatch, caplog):
    folder.write_text("a file is in the way")
    monkeypatch.setenv("CONATION_CACHE", str(folder / "below"))
    embedder = Embedder(FakeEmbeddings())
    assert describe(1)["text"] == "1"
    assert np.array_equal(embedder.fixed(["one"]), embedder.documents(["one"]))
    assert caplog.text.count("Set CONATION_CACHE") == 1


def test_a_full_disk_only_costs_time(folder):
    resource = pytest.importorskip("resource")
    embedder, limits = Embedder(FakeEmbeddings()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        text, vectors = describe(1)["text"], embedder.fixed(["one"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert text == "1"
    assert np.array_equal(vectors, embedder.documents(["one"]))
    assert not list(folder.glob("*.npz"))


def test_only_new_texts_are_embedded():
    Embedder(Counting()).fixed(["one", "two"])
    embedder = Embedder(Counting())
    assert embedder.fingerprint
    calls.clear()
    vectors = embedder.fixed(["two", "three", "one", "three"])
    assert calls == ["three"]
    assert np.array_equal(vectors, embedder.documents(["two", "three", "one", "three"]))


def test_the_entries_unused_for_longest_go_first(folder, monkeypatch):
    describe(1)
    (first,) = folder.glob("*.npz")
    os.utime(first, (0, 0))
    (folder / "mine.npz").write_bytes(b"x" * 10_000)
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * first.stat().st_size)
    describe(2), describe(3)
    assert not first.exists()
    assert len(list(folder.glob("*.npz"))) == 3
