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
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conation.embedding import Embedder, Vectors, cache_folder
from conation.errors import ConfigError, InputError
from conation_plugins.memory.index import Entry, Index, Shelf
from conation_plugins.memory.passages import SUFFIXES, read_passages

MAX_FILE_BYTES = 20_000_000
MAX_FILES = 50_000
FEW_PATHS = 32
FEW_BYTES = 200_000
"""Up to this many files and folders, and bytes, changes are read before the next reply."""
SETTLED_NS = 50_000_000
"""File times are coarse, so a second change as soon as this after the first may leave them the same."""
UNREAD = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pptx", ".xlsx", ".csv", ".json", ".rst", ".adoc")

log = logging.getLogger("conation.memory")

Stamp = tuple[int, int, int]
"""A file's size, and when its content and its metadata last changed."""


class Listing(NamedTuple):
    """What is under the roots, by path."""

    names: dict[str, str]
    """Of each file to read, within the knowledge."""
    stamps: dict[str, Stamp]
    """Of those files, and of every folder."""
    skipped: list[str]
    """Documents in other formats, and folders that cannot be listed."""


class Documents:
    """Every tenant shares them, as they are part of the agent."""

    def __init__(self, roots: Sequence[Path], embedder: Embedder, index: Index) -> None:
        self.index = index
        self.errors: dict[str, str] = {}
        """Why each unreadable file could not be read. Its last good passages stay in the index."""
        self._scan_seconds = self._scanned = 0.0
        self.few = True
        """Whether looking for changes, and reading them, is quick enough to do before a reply."""
        self._settled = False
        self._roots, self._embedder = roots, embedder
        self._listing = Listing({}, {}, [])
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
        if not self._listing.names:
            log.warning("knowledge: found no %s file in %s.", ", ".join(SUFFIXES), ", ".join(map(str, roots)))
        if skipped := self._listing.skipped:
            log.warning(
                "knowledge: cannot read %s%s. Save documents as one of %s.",
                skipped[0],
                f" and {len(skipped) - 1:,} more" * (len(skipped) > 1),
                ", ".join(SUFFIXES),
            )

    @property
    def due(self) -> bool:
        """Whether to look for changes again. Looking takes up about 1% of the time at most."""
        return time.perf_counter() - self._scanned > min(100 * self._scan_seconds, 10.0)

    def refresh_if_few(self) -> None:
        """Before a reply: only the known paths are looked at, as a new file changes its folder's times."""
        if not self.few or self._lock.locked():
            return
        with contextlib.suppress(OSError):
            stamps = self._listing.stamps
            if self._settled and list(map(_stamp, stamps)) == list(stamps.values()):
                return
        self.refresh(hurried=True)

    def refresh(self, *, hurried: bool = False) -> None:
        """Index what is new or changed, and drop what is gone. `hurried` stops if the files are no longer few."""
        with self._lock:
            start, began = time.thread_time(), time.time_ns()
            before, now = self._listing, _scan(self._roots)
            self._scanned, self._scan_seconds = time.perf_counter(), time.thread_time() - start
            self.few = len(now.stamps) <= FEW_PATHS and sum(now.stamps[p][0] for p in now.names) <= FEW_BYTES
            if hurried and not self.few:
                self._scanned = 0.0
                return
            changed: dict[str, list[Entry]] = {path: [] for path in before.names.keys() - now.names.keys()}
            for path, name in now.names.items():
                if before.stamps.get(path) != now.stamps[path]:
                    try:
                        changed[path] = _entries(Path(path), name, now.stamps[path][0])
                    except (InputError, OSError) as error:
                        self.errors[path] = str(error)
                        log.warning("knowledge: %s", error)
            entries = [entry for group in changed.values() for entry in group]
            vectors = self._embed(entries) if entries else []
            with self.index.lock:
                for path, group in changed.items():
                    self.errors.pop(path, None)
                    for key in self._keys.get(path, ()):
                        self.index.remove(key)
                    self._keys[path] = [entry.key for entry in group]
                self.index.put(zip(entries, vectors, strict=True))
            self._listing = now
            self._settled = all(str(root) in now.stamps for root in self._roots) and all(
                abs(began - changed_at) > SETTLED_NS for *_, changed_at in now.stamps.values()
            )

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


def _stamp(path: str) -> Stamp:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _scan(roots: Sequence[Path]) -> Listing:
    listing, visited = Listing({}, {}, []), set[str]()
    for number, root in enumerate(roots):
        twin = any(other.name == root.name for other in roots[:number])
        label = f"{root.name}~{number}" if twin else root.name
        for path, is_file in _walk(str(root), visited, listing.skipped):
            with contextlib.suppress(FileNotFoundError):  # a broken link, or a file that has just gone
                listing.stamps[path] = _stamp(path)
                if is_file:
                    listing.names.setdefault(path, label + path[len(str(root)) :].replace(os.sep, "/"))
            if len(listing.stamps) > MAX_FILES:
                raise ConfigError(f"knowledge: {root} has over {MAX_FILES:,} files. Plug in a retriever.")
    return listing


def _walk(root: str, visited: set[str], skipped: list[str]) -> Iterator[tuple[str, bool]]:
    """Each folder and each file to read. Hidden ones, and editors' lock files, are left out."""
    if os.path.isfile(root):
        yield root, True
        return
    for folder, subfolders, names in os.walk(
        root, onerror=lambda e: skipped.append(e.filename), followlinks=True
    ):
        if (real := os.path.realpath(folder)) in visited:  # links may form a loop, and roots may overlap
            subfolders.clear()
            continue
        visited.add(real)
        yield folder, False
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name != "node_modules")
        for name in sorted(name for name in names if name[0] not in ".~"):
            if name.lower().endswith(SUFFIXES):
                yield os.path.join(folder, name), True
            elif name.lower().endswith(UNREAD):
                skipped.append(os.path.join(folder, name))


def _entries(path: Path, name: str, size: int) -> list[Entry]:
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
