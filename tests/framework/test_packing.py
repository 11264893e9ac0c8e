import json

import pytest
from pydantic import ValidationError

from conation import Decision
from conation.state import ConversationState
from conation.store.packing import pack_decision, pack_state, unpack
from tests.framework.support import WHO

PACKED = "KLUv/WQEAIUBAEgzcmVmdW5kfX0NAGy6Jng1gHyIAz0xYCgoCIUBhYKXJJEh5oBTQAJXDQDDTaRFEAa2h8s="
STORED = f'{{"packed":"{PACKED}","decision":"d"}}'


@pytest.mark.parametrize("text", ["plain", '{"packed":"x"}', 'a "quote", a \\, a \0 and 🙂', None])
def test_packing_loses_nothing(engine, text):
    decision = engine.decide("0.6", **WHO).model_copy(update={"message": text, "reason": text or ""})
    stored = pack_decision(decision)
    assert Decision.model_validate_json(unpack(stored)) == decision
    assert ConversationState.model_validate_json(unpack(pack_state(decision.state))) == decision.state
    assert json.loads(stored)["message"] == text
    assert len(stored) < len(decision.model_dump_json()) / 2
    assert unpack(decision.model_dump_json()) == decision.model_dump_json()


def test_what_was_packed_earlier_still_opens():
    state = ConversationState.model_validate_json(unpack(STORED))
    assert state == ConversationState(turn=3, decision="d", goal="refund")


def test_a_damaged_row_does_not_pass_for_a_new_conversation():
    with pytest.raises(ValidationError):
        ConversationState.model_validate_json(unpack(STORED.replace("cmVm", "cmVn")))
