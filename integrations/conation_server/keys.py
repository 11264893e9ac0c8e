"""The file of API keys: a table of `tenant,role,sha256`. It holds digests, never keys."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import get_args

from filelock import FileLock

from conation.calls.arguments import check_names, parse
from conation.errors import InputError
from conation.tables import open_table, write_table
from conation_server.settings import ApiKey, Role, digest

COLUMNS = ["tenant", "role", "sha256"]
ROLES = get_args(Role)


def read_keys(path: Path) -> list[ApiKey]:
    """A file with no keys is refused, as a server without any lets local callers do everything."""
    keys = []
    with open_table(path, required=COLUMNS) as table:
        for row in table:
            tenant, role, sha256 = map(row.required, COLUMNS)
            if role.lower() not in ROLES:
                raise row.error("role", f"is not a role. Use one of: {', '.join(ROLES)}.")
            try:
                keys.append(parse(ApiKey, {"tenant": tenant, "role": role.lower(), "sha256": sha256.lower()}))
            except InputError:
                # The cell is not quoted, as it may be a key that was pasted by mistake.
                raise InputError(
                    f"{path}, line {row.line}: give a tenant's name and a SHA-256 digest of 64 hex digits. "
                    "`conation key` writes such rows."
                ) from None
    if not keys:
        raise InputError(f"{path} holds no keys. Add one with `conation key`.")
    return keys


def add_key(path: Path, tenant: str, role: str) -> str:
    """Make a key, add its digest to the file, and return it."""
    check_names(tenant=tenant)
    if not (tenant[0].isalnum() and tenant == tenant.strip() and tenant.isprintable()):
        raise InputError(f"tenant: got {tenant!r}. Start with a letter or a digit, and end with no space.")
    key = f"conation_{secrets.token_urlsafe(32)}"
    new = parse(ApiKey, {"tenant": tenant, "role": role, "sha256": digest(key.encode())}).model_dump()
    with FileLock(f"{path}.lock"):
        header, columns, rows = COLUMNS, COLUMNS, []
        if path.exists():
            with open_table(path, required=COLUMNS) as table:
                header, columns, rows = list(table.header), list(table.columns), [row.cells for row in table]
        with write_table(path, header) as write:
            for cells in rows:
                write(cells)
            write([new.get(column) for column in columns])
    return key
