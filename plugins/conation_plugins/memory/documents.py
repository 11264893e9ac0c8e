"""The `knowledge:` files as an index, which follows them as they change."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from conation.embedding import Embedder, Vectors, cache_folder
from conation.errors import ConfigError, InputError
from conation_plugins.memory.index import Entry, Index, Shelf
from conation_plugins.memory.passages import SUFFIXES, read_passages

MAX_FILE_BYTES = 20_000_000
MAX_FILES = 50_000
FEW_FILES = 32

log = logging.getLogger("conation.memory")

Stamp = tuple[str, int, int, int]
"""A file's name within the knowledge, its size, and when its content and its metadata last changed."""


class Documents:
    """Every tenant shares them, as they are part of the agent."""

    def __init__(self, roots: Sequence[Path], embedder: Embedder, index: Index) -> None:
        self.index = index
        self.errors: dict[str, str] = {}
        """Why each unreadable file could not be read. Its last good passages stay in the index."""
        self._scan_seconds = self._scanned = 0.0
        self._folders = 0
        self._roots, self._embedder = roots, embedder
        self._stamps: dict[str, Stamp] = {}
        self._keys: dict[str, list[str]] = {}
        self._lock = threading.Lock()
        name = hashlib.sha256(repr((list(map(str, roots)), embedder.fingerprint)).encode()).hexdigest()[:24]
        self._cache = cache_folder() / f"knowledge-{name}.npz"
        for root in roots:
            if root.is_file() and root.suffix.lower() not in SUFFIXES:
                raise ConfigError(f"knowledge: cannot read {root}. Save it as one of {', '.join(SUFFIXES)}.")
        self.refresh()
        if self.errors:
            raise ConfigError(f"knowledge: {next(iter(self.errors.values()))}")
        if not self._stamps:
            log.warning("knowledge: found no %s file in %s.", ", ".join(SUFFIXES), ", ".join(map(str, roots)))

    @property
    def few(self) -> bool:
        """Whether looking for changes is quick enough to do for every message."""
        return len(self._stamps) <= FEW_FILES and self._folders <= FEW_FILES // 4

    @property
    def due(self) -> bool:
        """Whether to look for changes again. Looking takes up about 1% of the time at most."""
        return time.perf_counter() - self._scanned > min(100 * self._scan_seconds, 10.0)

    def refresh(self, *, wait: bool = True) -> None:
        """Index what is new or changed, and drop what is gone."""
        if not wait and self._lock.locked():
            return
        with self._lock:
            start = time.thread_time()
            stamps = dict(self._scan())
            self._scanned, self._scan_seconds = time.perf_counter(), time.thread_time() - start
            if stamps == self._stamps:
                return
            changed: dict[str, list[Entry]] = {path: [] for path in self._stamps.keys() - stamps.keys()}
            for path, stamp in stamps.items():
                if self._stamps.get(path) != stamp:
                    try:
                        changed[path] = _entries(Path(path), stamp)
                    except (InputError, OSError) as error:
                        self.errors[path] = str(error)
                        log.warning("knowledge: %s", error)
            entries = [entry for group in changed.values() for entry in group]
            vectors = self._embed(entries)
            with self.index.lock:
                for path, group in changed.items():
                    self.errors.pop(path, None)
                    for key in self._keys.get(path, ()):
                        self.index.remove(key)
                    self._keys[path] = [entry.key for entry in group]
                self.index.put(zip(entries, vectors, strict=True))
            self._stamps = stamps

    def _scan(self) -> Iterator[tuple[str, Stamp]]:
        count = folders = 0
        for number, root in enumerate(self._roots):
            twin = any(other.name == root.name for other in self._roots[:number])
            label = f"{root.name}~{number}" if twin else root.name
            listing = list(_folders(str(root)))
            folders += len(listing)
            for path in chain.from_iterable(listing):
                if (count := count + 1) > MAX_FILES:
                    raise ConfigError(f"knowledge: {root} has over {MAX_FILES:,} files. Plug in a retriever.")
                # A file may go between the listing and this line.
                with contextlib.suppress(FileNotFoundError):
                    status, name = os.stat(path), label + path[len(str(root)) :].replace(os.sep, "/")
                    yield path, (name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        self._folders = folders

    def _embed(self, entries: list[Entry]) -> list[Vectors]:
        """Only passages that the cache has not seen go to the embedder."""
        known: dict[str, Vectors] = {}
        with (
            contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
            np.load(self._cache) as file,
        ):
            known = dict(zip(file["digests"].tolist(), file["vectors"], strict=True))
        digests = [_digest(entry) for entry in entries]
        missing = {digest: e.text for digest, e in zip(digests, entries, strict=True) if digest not in known}
        if missing:
            known.update(zip(missing, self._embedder.documents(list(missing.values())), strict=True))
            live = {*digests, *map(_digest, self.index.latest(len(self.index), Shelf.DOCUMENTS))} & set(known)
            with tempfile.NamedTemporaryFile(dir=self._cache.parent, delete=False) as draft:
                np.savez(draft, digests=list(live), vectors=[known[digest] for digest in live])
            os.replace(draft.name, self._cache)
        return [known[digest] for digest in digests]


def _digest(entry: Entry) -> str:
    return hashlib.sha256(entry.text.encode()).hexdigest()[:24]


def _folders(root: str) -> Iterator[list[str]]:
    """The files to read, folder by folder. Hidden ones, and editors' lock files, are left out."""
    if os.path.isfile(root):
        yield [root]
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        wanted = (name for name in names if name.lower().endswith(SUFFIXES) and name[0] not in ".~")
        yield [f"{folder}{os.sep}{name}" for name in sorted(wanted)]


def _entries(path: Path, stamp: Stamp) -> list[Entry]:
    name, size, *_ = stamp
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it.")
    return [
        Entry(
            f"{name}#{number}",
            f"{heading}\n{body}".lstrip(),
            Shelf.DOCUMENTS,
            # Passages are neighbours within a section only.
            thread=f"{name}#{heading}",
            order=number,
            data={"source": name, "heading": heading},
        )
        for number, (heading, body) in enumerate(read_passages(path), 1)
    ]
