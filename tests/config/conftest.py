import pytest

from tests.support.configs import ConfigFolder


@pytest.fixture
def mine(tmp_path):
    return ConfigFolder(tmp_path / "configs")
