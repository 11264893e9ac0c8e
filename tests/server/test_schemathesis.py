"""Generated requests, valid and not, for every route. CONATION_FUZZ_EXAMPLES raises their number."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from conation import Engine
from conation.testing import FakeEmbeddings
from conation_server import create_app
from conation_server.app import Api
from tests.server.support import AGENT, serving

EXAMPLES = int(os.environ.get("CONATION_FUZZ_EXAMPLES", 5))
DATABASE = os.environ.get("CONATION_FUZZ_DATABASE", "sqlite://")
PLUGINS = {
    "monitor": True,
    "next_task": {"tasks": [{"id": f"t{n}", "axis": "reading", "difficulty": 7 + n} for n in range(4)]},
}

schema = schemathesis.openapi.from_dict(Api().openapi())
schema.config.phases.coverage.enabled = EXAMPLES > 5
schema.config.generation.update(modes=list(schemathesis.GenerationMode))


@pytest.fixture(scope="module")
def server():
    config = {**AGENT, "database": DATABASE, "plugins": PLUGINS}
    with Engine(config, embedder=FakeEmbeddings()) as engine, serving(create_app(engine)) as url:
        yield engine, url


@schema.parametrize()
@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_request_causes_a_server_error(case, server):
    engine, url = server
    if len(repr((case.body, case.query))) % 2:
        # Random names are never found, so half of the requests get ones that lead somewhere.
        decision = engine.decide("I lost my card", session="s", user="u", affect={"load": 1})
        known = {
            "tenant": "default",
            "user": "u",
            "session": "s",
            "stream": "default",
            "decision": decision.id,
        }
        for part in (case.body, case.query):
            if isinstance(part, dict):
                part.update({name: value for name, value in known.items() if name in part})
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    case.call_and_validate(base_url=url, checks=checks)
