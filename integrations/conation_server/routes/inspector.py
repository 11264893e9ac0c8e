"""The inspector's files. They hold no data, so they need no key."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from fastapi import APIRouter, Response

from conation.errors import NotFoundError

router = APIRouter(tags=["inspector"], include_in_schema=False)

FOLDER = Path(__file__).parent.with_name("inspector")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    # Trusted Types make the browser refuse any string that a script tries to use as markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@router.get("/")
def page() -> Response:
    return asset("index.html")


@router.get("/inspector/views.json")
def views() -> list[str]:
    """The files of the page's views, so that adding a view is adding a file."""
    return sorted(name.removeprefix("views/") for name in _assets() if name.startswith("views/"))


@router.get("/inspector/{name:path}")
def asset(name: str) -> Response:
    if (file := _assets().get(name)) is None:
        raise NotFoundError(f"The inspector has no file {name!r}. Open / instead.")
    return Response(file.read_bytes(), headers=HEADERS, media_type=MEDIA_TYPES[file.suffix])


@cache
def _assets() -> dict[str, Path]:
    return {f.relative_to(FOLDER).as_posix(): f for f in FOLDER.rglob("*") if f.suffix in MEDIA_TYPES}
