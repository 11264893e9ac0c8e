"""A real multilingual sentence model, run in NumPy from its published weights so that the tests need no PyTorch."""

from collections import defaultdict

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.special import ndtr, softmax
from tokenizers import Tokenizer

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS = HEADS = 12


class MultilingualEmbeddings:
    def __init__(self):
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.weights = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def embed_documents(self, texts):
        """Texts of one length go through together, which is quicker and needs no padding."""
        by_length, vectors = defaultdict(dict), {}
        for text in texts:
            ids = self.tokenizer.encode(text).ids
            by_length[len(ids)][text] = ids
        for batch in by_length.values():
            vectors.update(zip(batch, self._embed(np.array(list(batch.values()))), strict=True))
        return [vectors[text] for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]

    def _embed(self, ids):
        rows = {"word": ids, "position": range(ids.shape[1]), "token_type": 0}
        hidden = sum(self.weights[f"embeddings.{name}_embeddings.weight"][row] for name, row in rows.items())
        hidden = self._normalise(hidden, "embeddings")
        for layer in range(LAYERS):
            name = f"encoder.layer.{layer}"
            hidden = self._add(
                hidden, self._attend(hidden, f"{name}.attention.self"), f"{name}.attention.output"
            )
            wide = self._linear(hidden, f"{name}.intermediate.dense")
            hidden = self._add(hidden, wide * ndtr(wide), f"{name}.output")
        return hidden.mean(axis=1)

    def _attend(self, hidden, name):
        query, key, value = (
            self._linear(hidden, f"{name}.{part}").reshape(*hidden.shape[:2], HEADS, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(2, 3) / key.shape[-1] ** 0.5, axis=-1)
        return (attention @ value).swapaxes(1, 2).reshape(hidden.shape)

    def _add(self, hidden, update, name):
        return self._normalise(hidden + self._linear(update, f"{name}.dense"), name)

    def _linear(self, hidden, name):
        return np.tensordot(hidden, self.weights[f"{name}.weight"], (2, 1)) + self.weights[f"{name}.bias"]

    def _normalise(self, hidden, name):
        scaled = (hidden - hidden.mean(axis=2, keepdims=True)) / hidden.std(axis=2, keepdims=True)
        return scaled * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]
