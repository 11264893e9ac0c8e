"""An embedder whose vectors are kept on disk, for benchmarks that measure decisions and not time."""

import hashlib
import sqlite3

import numpy as np
from platformdirs import user_cache_path

from conation.embedding import DEFAULT_FILE, DEFAULT_MODEL, OnnxEmbeddings
from tests.benchmarks.support import PrecomputedEmbeddings


class _OnDisk:
    def __init__(self, model, file):
        name = hashlib.sha256(f"{model}/{file}".encode()).hexdigest()[:16]
        path = user_cache_path("conation-benchmarks", ensure_exists=True) / f"{name}.db"
        self.source = OnnxEmbeddings(model, file)
        self.database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self.database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)"
        )

    def embed_query(self, text):
        for (stored,) in self.database.execute(
            "SELECT vector FROM vectors WHERE text = ?", [text]
        ).fetchall():
            return np.frombuffer(stored, np.float32)
        vector = self.source.embed_query(text)
        self.database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [text, vector.tobytes()])
        return vector


def stored_embeddings(model=DEFAULT_MODEL, file=DEFAULT_FILE):
    return PrecomputedEmbeddings(_OnDisk(model, file))
