"""Sentence vectors: the local ONNX model, and the wrapper that every plugin embeds through."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from conation import cache
from conation.errors import ConationError, InputError, UnavailableError

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_FILE = "onnx/model_quantized.onnx"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 256
MAX_BYTES = 8000
"""Of a text that any embedder is sent. A token is at least a byte, and hosted models refuse over 8,191."""
PROBES = ("Where is my order?", "The quick brown fox jumps over 13 lazy dogs.", "Où est la gare ?")
QUOTED_CHARACTERS = 12
RECENT = 1024
MANY, MAX_THREADS = 128, 4
"""More texts than the first, as at a first start, are shared between cores."""
SAME_EMBEDDER = 0.999
"""The least cosine between two embedders' probes at which their vectors may be mixed."""


class Embeddings(Protocol):
    """What `embedder=` accepts. Every LangChain embeddings class fits."""

    def embed_documents(self, texts: list[str]) -> Any: ...

    def embed_query(self, text: str) -> Any: ...


class OnnxEmbeddings:
    """A sentence model, read from a folder or fetched from Hugging Face on first use."""

    def __init__(self, model: str | Path = DEFAULT_MODEL, file: str = DEFAULT_FILE) -> None:
        self.model, self.file = model, file

    def embed_documents(self, texts: list[str]) -> list[Vectors]:
        # One at a time: a quantised model's vector would otherwise depend on the rest of its batch.
        if len(texts) <= MANY:
            return list(map(self.embed_query, texts))
        first = self.embed_query(texts[0])  # which loads the model
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
            return [first, *pool.map(self.embed_query, texts[1:])]

    def embed_query(self, text: str) -> Vectors:
        tokenizer, session, names = self._loaded
        ids = np.array([tokenizer.encode(text[: MAX_TOKENS * 32]).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = session.run(None, {name: inputs[name] for name in names})[0][0]
        vector: Vectors = output.mean(axis=0) if output.ndim > 1 else output  # the model may pool by itself
        return vector / np.linalg.norm(vector)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            tokenizer = Tokenizer.from_file(self._fetch("tokenizer.json"))
            session = onnxruntime.InferenceSession(self._fetch(self.file), options, ["CPUExecutionProvider"])
        except Exception as error:  # the three libraries share no narrower base class
            raise UnavailableError(
                f"embedder.model: cannot load {str(self.model)!r} ({error}). Connect to huggingface.co once, "
                f"or set embedder.model to a folder that holds tokenizer.json and {self.file}."
            ) from error
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer, session, [entry.name for entry in session.get_inputs()]

    def _fetch(self, file: str) -> str:
        if isinstance(self.model, Path) or Path(self.model).is_dir():
            return str(Path(self.model, file))
        if self.model == DEFAULT_MODEL:
            with suppress(Exception):  # a mirror may hold only the main branch
                return self._download(file, DEFAULT_REVISION)
        return self._download(file, None)

    def _download(self, file: str, revision: str | None) -> str:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # A cached model starts without a request to the hub.
        if isinstance(cached := try_to_load_from_cache(str(self.model), file, revision=revision), str):
            return cached
        with cache.alone("download"):
            return str(hf_hub_download(str(self.model), file, revision=revision))


class Embedder:
    """Any embeddings object, seen as a source of unit-length float32 vectors."""

    def __init__(self, source: Embeddings) -> None:
        if not (hasattr(source, "embed_query") and hasattr(source, "embed_documents")):
            raise InputError(f"embedder: {source!r} needs the methods embed_documents and embed_query.")
        self.source = source
        self.recent = lru_cache(RECENT)(self.query)
        """As `query`, for a text that was probably embedded a moment ago. Leave the vector unchanged."""

    def query(self, text: str) -> Vectors:
        """The vector of one message, shape (dimensions,)."""
        return self._unit(self.source.embed_query, _cut(text))

    def documents(self, texts: Sequence[str]) -> Vectors:
        """The vectors of texts to store or fit on, shape (texts, dimensions)."""
        if not texts:
            return np.empty((0, self.dimensions), dtype=np.float32)
        return self._unit(self.source.embed_documents, list(map(_cut, texts)))

    def fixed(self, texts: Sequence[str]) -> Vectors:
        """As `documents`, through the disk cache. It is for the agent's own texts: never pass a user's."""
        if not texts:
            return self.documents(texts)
        return np.stack(cache.cached_vectors(self.fingerprint, texts, self.documents))

    @cached_property
    def probes(self) -> Vectors:
        """The vectors of a few fixed texts, by which an embedder is recognised."""
        return self.documents(PROBES)

    @property
    def dimensions(self) -> int:
        return int(self.probes.shape[1])

    @cached_property
    def fingerprint(self) -> str:
        """A name for this embedder's vector space, for keying caches.

        A remote model's vectors vary a little between calls, so the name is that of the first like it in the cache.
        """
        probes = np.vstack([self.probes, self.query(PROBES[0])])
        with cache.alone("embedders"):
            for path in sorted(cache.cache_folder().glob("embedder-*.npz")):
                if (known := cache.load(path)) and alike(known["probes"], probes):
                    return path.stem.removeprefix("embedder-")
            name = hashlib.sha256(probes.tobytes()).hexdigest()[:16]
            cache.save(cache.cache_folder() / f"embedder-{name}.npz", {"probes": probes})
        return name

    @staticmethod
    def _unit(embed: Any, text: str | list[str]) -> Vectors:
        try:
            vectors = np.asarray(embed(text), dtype=np.float32)
        except ConationError:
            raise
        except Exception as error:
            raise UnavailableError(f"The embedder failed with {_describe(error, text)}") from error
        if vectors.shape[:-1] != (() if isinstance(text, str) else (len(text),)) or not vectors.size:
            raise UnavailableError(
                f"The embedder returned the shape {vectors.shape}. It must return one vector a text."
            )
        if not np.vdot(vectors, vectors) < np.inf:
            raise UnavailableError("The embedder returned NaN or infinity. It must return finite vectors.")
        return unit(vectors)


def _cut(text: str) -> str:
    if len(text) <= MAX_BYTES // 4:
        return text
    return text[:MAX_BYTES].encode(errors="replace")[:MAX_BYTES].decode(errors="ignore")


def _describe(error: Exception, sent: str | list[str]) -> str:
    """The embedder's own words, less any text that it quotes back, as errors go to logs and traces."""
    message = " ".join(str(error).split())
    for text in [sent] if isinstance(sent, str) else sent:
        opening = " ".join(text.split())[:QUOTED_CHARACTERS]
        for spelling in (opening, repr(opening)[1:-1], json.dumps(opening)[1:-1]):
            if quoted := re.search(rf"(?<!\w){re.escape(spelling)}", message) if opening else None:
                message = f"{message[: quoted.start()]}…"
    return f"{type(error).__name__}: {message[:300]}".removesuffix(": ")


def alike(known: Vectors, probes: Vectors) -> bool:
    """Whether two sets of probes come from one embedder."""
    if known.size != probes.size:
        return False
    gaps = known.reshape(probes.shape) - probes
    return bool(np.vecdot(gaps, gaps).mean() <= 2 * (1 - SAME_EMBEDDER))


def unit(vectors: Vectors) -> Vectors:
    """One vector, or each row, at unit length. Zeros stay zeros."""
    scaled: Vectors = (vectors.T * (np.vecdot(vectors, vectors) + 1e-30) ** -0.5).T
    return scaled
