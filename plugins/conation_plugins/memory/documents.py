"""The `knowledge:` files as an index, which follows them as they change."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from conation.background import Background
from conation.embedding import Embedder
from conation.errors import ConationError, ConfigError, InputError
from conation.tables import TABLE_SUFFIXES
from conation_plugins.memory.index import Entry, Index, Shelf
from conation_plugins.memory.passages import ADDRESS, OFFICE_SUFFIXES, SUFFIXES, read_passages

MAX_FILE_BYTES = 20_000_000
MAX_FILES = 50_000
FEW_PATHS = 32
FEW_BYTES = 200_000
"""Up to this many files and folders, and bytes, changes are read before the next reply."""
SCAN_SECONDS = 5.0
SETTLED_NS = 50_000_000
"""File times are coarse, so a second change as soon as this after the first may leave them the same."""
UNREAD = (".doc", ".odt", ".rtf", ".pptx", ".xls", ".ods", ".json", ".rst", ".adoc")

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
        self.few = True
        """Whether looking for changes, and reading them, is quick enough to do before a reply."""
        self._settled = False
        self._roots, self._embedder = roots, embedder
        self._listing = Listing({}, {}, [])
        self._keys: dict[str, list[str]] = {}
        self._lock = threading.Lock()
        for root in roots:
            if root.is_file() and root.suffix.lower() not in SUFFIXES:
                raise ConfigError(f"knowledge: cannot read {root}. Save it as one of {', '.join(SUFFIXES)}.")
        self.refresh()
        for path, error in self.errors.items():
            # A folder often holds a scan, a locked form or a table of figures beside its articles.
            if Path(path) in roots or not path.lower().endswith((*OFFICE_SUFFIXES, *TABLE_SUFFIXES)):
                raise ConfigError(f"knowledge: {error}")
        if not self._listing.names:
            log.warning("knowledge: found no %s file in %s.", ", ".join(SUFFIXES), ", ".join(map(str, roots)))
        if skipped := self._listing.skipped:
            log.warning(
                "knowledge: cannot read %s%s. Save documents as one of %s.",
                skipped[0],
                f" and {len(skipped) - 1:,} more" * (len(skipped) > 1),
                ", ".join(SUFFIXES),
            )

    def follow(self, background: Background) -> None:
        """Before a reply: only the known paths are looked at, as a new file changes its folder's times."""
        if not self.few:
            background.soon(self.refresh, after=SCAN_SECONDS)
            return
        if self._lock.locked():
            return
        with contextlib.suppress(OSError):
            stamps = self._listing.stamps
            if self._settled and list(map(_stamp, stamps)) == list(stamps.values()):
                return
        self.refresh(hurried=True)
        if not self.few:
            background.soon(self.refresh)

    def refresh(self, *, hurried: bool = False) -> None:
        """Index what is new or changed, and drop what is gone. `hurried` stops if the files are no longer few."""
        with self._lock:
            began = time.time_ns()
            before, now = self._listing, _scan(self._roots)
            self.few = len(now.stamps) <= FEW_PATHS and sum(now.stamps[p][0] for p in now.names) <= FEW_BYTES
            if hurried and not self.few:
                return
            changed: dict[str, list[Entry]] = {path: [] for path in before.names.keys() - now.names.keys()}
            for path, name in now.names.items():
                if before.stamps.get(path) != now.stamps[path]:
                    try:
                        changed[path] = _entries(
                            Path(path), name, now.stamps[path][0], Path(path) in self._roots
                        )
                    except (ConationError, OSError) as error:
                        self.errors[path] = str(error)
                        log.warning("knowledge: %s", error)
            entries = [entry for group in changed.values() for entry in group]
            vectors = self._embedder.fixed([ADDRESS.sub("", entry.text) or entry.text for entry in entries])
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


def _entries(path: Path, name: str, size: int, is_named: bool) -> list[Entry]:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it.")
    return [
        Entry(
            f"{name}#{number}",
            f"{heading}\n{body}".lstrip(),
            Shelf.DOCUMENTS,
            thread=f"{name}#{heading}",
            order=number,
            data={"source": name, "heading": heading},
        )
        for number, (heading, body) in enumerate(read_passages(path, is_named=is_named), 1)
    ]
