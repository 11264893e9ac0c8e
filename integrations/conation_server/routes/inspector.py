"""The inspector's files. They hold no data, so they need no key."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from fastapi import APIRouter, Request, Response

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
def page(request: Request) -> Response:
    return asset("index.html", request)


@router.get("/inspector/views.json")
def views(request: Request) -> list[str]:
    """The files of the page's views, so that adding a view is adding a file."""
    return sorted(
        name.removeprefix("views/") for name in request.app.state.assets if name.startswith("views/")
    )


@router.get("/inspector/{name:path}")
def asset(name: str, request: Request) -> Response:
    if (file := request.app.state.assets.get(name)) is None:
        raise NotFoundError(f"The inspector has no file {name!r}. Open / instead.")
    return Response(file.read_bytes(), headers=HEADERS, media_type=MEDIA_TYPES[file.suffix])


def find_assets(plugins: Iterable[Path]) -> dict[str, Path]:
    """The files by name. A plugin's folder adds to the inspector's, and replaces nothing in it."""
    return {
        file.relative_to(folder).as_posix(): file
        for folder in (*plugins, FOLDER)
        for file in folder.rglob("*")
        if file.suffix in MEDIA_TYPES
    }
