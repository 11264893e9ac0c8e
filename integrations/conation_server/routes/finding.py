"""Finding conversations, and reading one."""

from __future__ import annotations

from datetime import date
from typing import Annotated, Any

from fastapi import Depends, Query

from conation.finding import ConversationCount, FoundConversation, Mark, Overview, Transcript
from conation.finding.lists import Text
from conation_server.calls import Admin, Name, Rows, make_router

router = make_router("finding")


async def _filters(
    search: Annotated[Text, Query(description="Part of an id, or words that the user wrote.")] = "",
    mark: Annotated[list[Mark], Query(description="What happened. Repeat it to ask for several.")] = [],  # noqa: B006
    goal: Name | None = None,
    user: Name | None = None,
    since: date | None = None,
    until: date | None = None,
) -> dict[str, Any]:
    return {"search": search, "marks": mark, "goal": goal, "user": user, "since": since, "until": until}


Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.get("/sessions")
def sessions(
    call: Admin,
    filters: Filters,
    last: Rows = 100,
    before: Annotated[int | None, Query(ge=0, le=2**53)] = None,
) -> list[FoundConversation]:
    """The conversations, the latest first. For the next page, give the last one's `sequence` as `before`."""
    return call.desk.finder.conversations(**filters, last=last, before=before, tenant=call.tenant)


@router.get("/sessions/count")
def count(call: Admin, filters: Filters) -> ConversationCount:
    """How many conversations there are."""
    return call.desk.finder.count(**filters, tenant=call.tenant)


@router.get("/overview")
def overview(call: Admin, since: date | None = None, until: date | None = None) -> Overview:
    """Volume, outcomes and cost, by day and by goal. Both days count, and days are in UTC."""
    return call.desk.finder.overview(since=since, until=until, tenant=call.tenant)


@router.get("/transcript")
def transcript(call: Admin, session: Name | None = None, decision: Name | None = None) -> Transcript:
    """A conversation's last decisions, or those around one of them."""
    return call.desk.finder.transcript(session=session, decision=decision, tenant=call.tenant)
