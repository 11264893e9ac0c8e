import numpy as np


class Narrow:
    """The default model squeezed into a cone, so that unrelated texts score about 0.8, as with e5-small-v2."""

    def __init__(self, source):
        self.source = source

    def embed_query(self, text):
        return np.append(self.source.embed_query(text), 1.9)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
