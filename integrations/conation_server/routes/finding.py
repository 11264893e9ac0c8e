"""Finding conversations, and reading one."""

from __future__ import annotations

from conation.finding import Transcript, read_transcript
from conation_server.calls import Admin, Name, make_router

router = make_router("finding")


@router.get("/transcript")
def transcript(call: Admin, session: Name | None = None, decision: Name | None = None) -> Transcript:
    """A conversation's last decisions, or those around one of them."""
    return read_transcript(call.engine, session=session, decision=decision, tenant=call.tenant)
