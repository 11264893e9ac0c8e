"""These tests download packages and a model, so they run only when named: `pytest tests/installs`."""

import sys

import pytest

from tests.installs.support import ROOT, run


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    [built] = folder.glob("conation-*.whl")
    return built
