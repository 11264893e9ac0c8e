"""Matrix products that stay on the calling thread.

OpenBLAS hands a product of about half a million multiplications to its thread pool, and on a busy machine
waiting for that pool turns 0.2 ms into 16. The pool's size is the host's setting, so products are cut into
tiles that it never takes; one `matmul` call loops over the tiles in C.
"""

import threading
from collections.abc import Sequence

import numpy as np

from ._arrays import Floats

SERIAL_WORK = 450_000
"""Multiplications in one BLAS call: under OpenBLAS's threading threshold for both gemm and gemv."""

TILE_WIDTH = 32
SCRATCH_SIZE = 1 << 17
"""Elements in each scratch array; two of them fit a core's own cache."""


class TiledMatrix:
    """The fixed right-hand side of many products."""

    def __init__(self, matrix: Floats) -> None:
        self.depth, self.width = matrix.shape
        self.dtype = matrix.dtype
        self.whole = np.ascontiguousarray(matrix) if matrix.size <= SERIAL_WORK else None
        """The matrix itself, if a row may be multiplied by all of it in one product."""
        self._whole_rows = SERIAL_WORK // matrix.size
        # A shallow matrix leaves room for wider tiles, and so for fewer calls.
        tile = TILE_WIDTH * max(1, 64 // self.depth)
        split = self.width - self.width % tile
        self._panels = [
            (slice(start, stop), np.ascontiguousarray(part.reshape(self.depth, -1, size).swapaxes(0, 1)))
            for start, stop, size in ((0, split, tile), (split, self.width, self.width - split))
            if (part := matrix[:, start:stop]).size
        ]

    def apply(self, rows: Floats, out: Floats | None = None) -> Floats:
        """`rows[n, depth] @ matrix`, into the contiguous `out[n, width]` if given."""
        count = len(rows)
        if count <= self._whole_rows and self.whole is not None:
            result: Floats = rows.dot(self.whole, out)
            return result
        if out is None:
            out = np.empty((count, self.width), self.dtype)
        for columns, tiles in self._panels:
            tile_count, _, tile = tiles.shape
            most = max(1, SERIAL_WORK // (self.depth * tile))
            height = -(-count // -(-count // most))  # the evenest split into the fewest bands
            split = count - count % height
            for start, stop, size in ((0, split, height), (split, count, count - split)):
                if size:
                    target = out[start:stop, columns].reshape(-1, size, tile_count, tile).swapaxes(1, 2)
                    np.matmul(rows[start:stop].reshape(-1, 1, size, self.depth), tiles, out=target)
        return out


def multiply(left: Floats, right: Floats) -> Floats:
    """`left @ right` for two matrices that meet only once."""
    if left.size * right.shape[1] <= SERIAL_WORK:
        return left @ right
    return TiledMatrix(right).apply(left)


def outer(beliefs: Sequence[Floats]) -> Floats:
    """The joint `[n, s0 · s1 · …]` of independent beliefs `[n, s]`."""
    joint = beliefs[0]
    for belief in beliefs[1:]:
        joint = (joint[:, :, None] * belief[:, None, :]).reshape(len(joint), -1)
    return joint


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.memory = np.empty((2, SCRATCH_SIZE))


_scratch = _Scratch()


def scratch(rows: int, width: int, dtype: np.dtype[np.floating], count: int = 2) -> Floats:
    """A `[count, rows, width]` array, valid until this thread asks again; a fresh one would page-fault."""
    if count * rows * width > 2 * SCRATCH_SIZE:
        return np.empty((count, rows, width), dtype)
    return np.ndarray((count, rows, width), dtype, _scratch.memory)
