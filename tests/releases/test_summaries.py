"""The conversations that an earlier release stored can be found and read."""

from conation.finding import Finder
from tests.releases.test_releases import engine, files, release, stored_url, written  # noqa: F401


def test_every_stored_conversation_is_found(engine, written):  # noqa: F811
    finder = Finder.of(engine)
    for user, then in written["exports"].items():
        found = {one.session: one for one in finder.conversations(user=user)}
        assert set(found) == {row["session"] for row in then["decisions"]}
        for row in then["decisions"]:
            if row["feedback"] and not row["feedback"]["success"]:
                assert "negative_feedback" in found[row["session"]].marks
        for session, one in found.items():
            assert one in finder.conversations(search=one.opening)
            assert finder.transcript(session=session).user == user
    assert finder.overview().total.asked > 0
