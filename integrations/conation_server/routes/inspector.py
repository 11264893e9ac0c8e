"""The inspector's files. They hold no data, so they need no key."""

from __future__ import annotations

from importlib.resources import files

from fastapi import APIRouter, Response

from conation.errors import NotFoundError

router = APIRouter(tags=["inspector"], include_in_schema=False)

FOLDER = files("conation_server") / "inspector"
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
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


@router.get("/inspector/{name}")
def asset(name: str) -> Response:
    for file in FOLDER.iterdir():
        if file.name == name:
            return Response(
                file.read_bytes(), headers=HEADERS, media_type=MEDIA_TYPES[name.rpartition(".")[2]]
            )
    raise NotFoundError(f"The inspector has no file {name!r}. Open / instead.")
