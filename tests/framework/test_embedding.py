"""Embedders that are remote, that fail, or that have another shape."""

import numpy as np
import pytest

from conation import Engine
from conation.embedding import DEFAULT_REVISION, MANY, Embedder, OnnxEmbeddings
from conation.errors import UnavailableError
from conation.testing import FakeEmbeddings

GOALS = [{"name": "card", "examples": ["my card is lost"]}, {"name": "loan", "examples": ["I need a loan"]}]


class Remote:
    """Its vectors vary a little from call to call."""

    def __init__(self, seed=0):
        self.sent, self._rng, self._model = [], np.random.default_rng(seed), FakeEmbeddings()

    def embed_query(self, text):
        self.sent.append(text)
        vector = np.asarray(self._model.embed_query(text))
        return vector + self._rng.normal(0, 1e-3 * vector.std(), vector.shape)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def test_a_remote_embedder_is_known_again_and_another_is_not():
    names = {Embedder(Remote(seed)).fingerprint for seed in range(20)}
    assert len(names) == 1
    assert Embedder(FakeEmbeddings(96)).fingerprint not in names


def test_an_embedder_that_differs_only_in_its_queries_is_another():
    prefixed = FakeEmbeddings()
    prefixed.embed_documents = FakeEmbeddings().embed_documents
    prefixed.embed_query = lambda text: FakeEmbeddings().embed_query(f"query: {text}")
    assert Embedder(prefixed).fingerprint != Embedder(FakeEmbeddings()).fingerprint


def test_a_second_start_and_a_first_turn_embed_no_built_in_text():
    config = {"goals": GOALS, "database": "sqlite://"}
    with Engine(config, embedder=(first := Remote(1))) as engine:
        first.sent.clear()
        engine.settle(engine.decide("my card has gone", session="s", user="u"))
        assert first.sent == ["my card has gone"]
    with Engine(config, embedder=(second := Remote(2))):
        assert len(second.sent) < 10


@pytest.mark.parametrize("text", ["word " * 19_000, "語" * 95_000], ids=["English", "Chinese"])
def test_a_long_text_is_cut_before_it_is_sent(text):
    embedder = Embedder(remote := Remote())
    embedder.query(text), embedder.documents([text])
    assert all(7990 < len(sent.encode()) <= 8000 and text.startswith(sent) for sent in remote.sent)


def test_the_embedders_own_error_is_shown_without_the_users_text():
    def refuse(text):
        raise ValueError(f"401: incorrect API key, for input {text!r}")

    (remote := Remote()).embed_query = refuse
    with pytest.raises(UnavailableError, match="ValueError: 401: incorrect API key") as raised:
        Embedder(remote).query("my PIN is 4921")
    assert "4921" not in str(raised.value)


def test_too_few_vectors_are_refused():
    (remote := Remote()).embed_documents = lambda texts: [[1.0, 0.0]]
    with pytest.raises(UnavailableError, match="one vector a text"):
        Embedder(remote).documents(["one", "two"])


def test_a_model_that_pools_by_itself_gives_the_same_vector():
    plain, pooled = OnnxEmbeddings(), OnnxEmbeddings()
    tokenizer, session, names = plain._loaded

    class Pooling:
        def run(self, *arguments):
            return [session.run(*arguments)[0].mean(axis=1)]

    pooled._loaded = tokenizer, Pooling(), names
    np.testing.assert_allclose(pooled.embed_query("hello"), plain.embed_query("hello"), atol=1e-6)


def test_the_default_model_is_pinned_unless_the_hub_lacks_that_revision(monkeypatch):
    asked = []

    def download(model, file, revision):
        asked.append(revision)
        if revision:
            raise OSError("no such revision")
        return file

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert OnnxEmbeddings()._fetch("tokenizer.json") == "tokenizer.json"
    assert asked == [DEFAULT_REVISION, None]


def test_many_texts_get_the_vectors_that_each_gets_alone():
    model, texts = OnnxEmbeddings(), [f"order {number}" for number in range(MANY + 1)]
    assert np.array_equal(model.embed_documents(texts), list(map(model.embed_query, texts)))
