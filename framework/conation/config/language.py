"""Finding the folder that `language:` names, and checking the names of its files."""

from __future__ import annotations

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from conation.errors import suggest

SHIPPED = {name: Path(__file__).parents[1] / "reading" / name for name in ("english", "spanish")}


def _find(path: Path, info: ValidationInfo) -> Path:
    folder = Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()
    if folder.is_dir():
        check_file_names(folder, SHIPPED["english"])
        return folder
    if shipped := SHIPPED.get(str(path).lower()):
        return shipped
    raise ValueError(
        f"{folder} is not a folder. Name one relative to the config file, or one of: {', '.join(SHIPPED)}."
    )


def check_file_names(folder: Path, english: Path) -> None:
    """A misnamed file would be read in English without a word. Plugins may add files of their own at the top."""
    known, found = ({file.name for file in each.iterdir()} for each in (english, folder))
    missing = [name for name in known if not (folder / name).exists()]
    for name in sorted(found - known):
        if meant := get_close_matches(name.lower(), missing, 1, 0.85):
            raise ValueError(f"{folder / name} would not be read. Rename it to {meant[0]}.")
    for file in sorted(folder.glob("*/[!.]*.txt")):
        kinds = sorted(kind.name for kind in (english / file.parent.name).glob("*.txt"))
        if kinds and file.name not in kinds:
            raise ValueError(f"{file} would not be read. {suggest(file.name, kinds)}")


LanguageFolder = Annotated[Path, AfterValidator(_find)]
"""A folder named relative to the config file or, failing that, a language that ships with Conation."""
