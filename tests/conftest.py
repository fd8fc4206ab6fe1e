import pytest

from tools.fetch_mindspore_rules import fetch


@pytest.fixture(scope="session")
def mindspore_rules():
    """The folder of MindSpore 2.0.0's 147 rule files. It may download, so it is for slow tests."""
    return fetch()
