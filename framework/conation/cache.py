"""The disk cache, for fitted arrays and the vectors of fixed texts. Losing it only ever costs time."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import inspect
import logging
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from pydantic import BaseModel

P = ParamSpec("P")
Arrays = dict[str, NDArray[Any]]

MAX_BYTES = 2 << 30
"""Past this size, the entries that have gone unused for longest are deleted."""
TEXTS_A_BATCH = 512

log = logging.getLogger("conation")


def cache_folder() -> Path:
    """`CONATION_CACHE`, or the user's cache folder. It may be missing or read-only."""
    folder = Path(os.environ.get("CONATION_CACHE") or user_cache_path("conation"))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


def cached(function: Callable[P, Mapping[str, Any]]) -> Callable[P, Arrays]:
    """Keep the results of a pure function that returns a dict of arrays.

    The key is made of every argument, in order, and of the files of the function's package and of Conation.
    An argument is plain data, an array, a dataclass, a pydantic model, a `Path` (which stands for the file's
    contents), or anything with a `fingerprint`, such as the `Embedder`.
    """
    if function.__closure__:
        raise TypeError(f"cached: {function.__qualname__} is a closure. Pass all that it reads as arguments.")
    signature = inspect.signature(function)

    @functools.wraps(function)
    def load_or_compute(*args: P.args, **kwargs: P.kwargs) -> Arrays:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        code = [_code_digest(module.partition(".")[0]) for module in (__name__, function.__module__)]
        key = _digest(_spell([code, function.__module__, function.__qualname__, call.arguments]).encode())
        path = cache_folder() / f"{function.__name__.strip('_<>')}-{key}.npz"
        if (arrays := load(path)) is None:
            with alone(path.stem):  # workers that start together compute it once
                if (arrays := load(path)) is None:
                    arrays = {name: np.asarray(value) for name, value in function(*args, **kwargs).items()}
                    save(path, arrays)
        return arrays

    return load_or_compute


def cached_vectors(
    space: str, texts: Sequence[str], embed: Callable[[list[str]], NDArray[np.float32]]
) -> list[NDArray[np.float32]]:
    """Each text's vector. Only the texts that the cache has not seen in this space go to `embed`."""
    path, digests = cache_folder() / f"vectors-{space}.db", {text: _digest(_bytes(text)) for text in texts}
    found: dict[str, NDArray[np.float32]] = {}
    with _vector_table(path) as table:
        for text, digest in digests.items():
            if row := table.execute("SELECT vector FROM vectors WHERE digest = ?", [digest]).fetchone():
                found[text] = np.frombuffer(row[0], "<f4")
    missing = [text for text in digests if text not in found]
    for start in range(0, len(missing), TEXTS_A_BATCH):  # an interrupted start keeps what it has paid for
        batch = missing[start : start + TEXTS_A_BATCH]
        found.update(zip(batch, embed(batch), strict=True))
        with _vector_table(path) as table:
            rows = [(digests[text], found[text].astype("<f4").tobytes()) for text in batch]
            table.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
    return [found[text] for text in texts]


def load(path: Path) -> Arrays | None:
    """The arrays of an entry, or None if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
    except Exception:  # a damaged archive can raise almost anything
        return None
    _mark_used(path)
    return arrays


def save(path: Path, arrays: Arrays) -> None:
    """Write an entry whole or not at all."""
    for name, array in arrays.items():
        if array.dtype.hasobject:
            raise TypeError(f"cached: {name!r} holds Python objects. Return arrays of numbers or strings.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            np.savez(draft := Path(drafts, path.name), **arrays)  # type: ignore[arg-type]
            draft.replace(path)
        _trim(path.parent)
    except OSError:
        _warn_unwritable(path.parent)


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Keep other processes out of the work of this name, if the folder allows a lock."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(cache_folder() / f"{name}.lock"))
        yield


@contextmanager
def _vector_table(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction whose failure is no error. Where the file cannot be opened, it is on an empty table."""
    create = "CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB NOT NULL)"
    with ExitStack() as stack:
        stack.enter_context(_surviving(path))
        for place in (path, ":memory:"):
            with _surviving(path):
                table = stack.enter_context(closing(sqlite3.connect(place)))
                table.execute(create)
                break
        with table:
            yield table
    _mark_used(path)


@contextmanager
def _surviving(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError:
        _warn_unwritable(path.parent)
    except sqlite3.DatabaseError:  # damaged
        with suppress(OSError):
            path.unlink()


def _mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _trim(folder: Path) -> None:
    # The folder may be one that the user keeps other things in, so only names of our own making are touched.
    ours = [*folder.glob(f"*-{'[0-9a-f]' * 32}.npz"), *folder.glob(f"vectors-{'[0-9a-f]' * 16}.db")]
    with suppress(FileNotFoundError):  # another process is trimming
        total = 0
        for newer, path in enumerate(sorted(ours, key=lambda path: -path.stat().st_mtime)):
            total += path.stat().st_size
            if newer and total > MAX_BYTES:
                path.unlink()
                path.with_suffix(".lock").unlink(missing_ok=True)


@functools.cache
def _warn_unwritable(folder: Path) -> None:
    log.warning("Cannot write to %s, so starts will be slow. Set CONATION_CACHE to another folder.", folder)


def _spell(value: Any) -> str:
    """A text that differs for any two values that a function could tell apart."""
    if value is None or isinstance(value, str | int | float | bytes | Enum):
        return repr(value)
    if isinstance(value, list | tuple):
        parts = list(map(_spell, value))
    elif isinstance(value, Mapping):
        parts = list(map(_spell, value.items()))
    elif isinstance(value, set | frozenset):
        parts = sorted(map(_spell, value))
    elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        parts = [str(value.dtype), str(value.shape), _digest(value.tobytes())]
    elif isinstance(value, Path):
        parts = [repr(value.name), _digest(value.read_bytes())]
    elif isinstance(fingerprint := getattr(value, "fingerprint", None), str):
        parts = [repr(fingerprint)]
    elif isinstance(value, BaseModel):
        parts = list(map(_spell, value))
    elif dataclasses.is_dataclass(value):
        parts = [_spell(getattr(value, field.name)) for field in dataclasses.fields(value)]
    else:
        raise TypeError(f"cached: cannot make a key of a {type(value).__name__}. Pass plain data instead.")
    return f"{type(value).__name__}({','.join(parts)})"


@functools.cache
def _code_digest(package: str) -> str:
    """Stands for the files of a package or a lone module. Code that has no file is never taken as unchanged."""
    module = sys.modules.get(package)
    files = [file for root in getattr(module, "__path__", ()) for file in sorted(Path(root).rglob("*"))]
    files = files or [Path(getattr(module, "__file__", None) or "")]
    sources = [file.read_bytes() for file in files if file.suffix != ".pyc" and file.is_file()]
    return _digest(b"\0".join(sources) if sources else os.urandom(16))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
