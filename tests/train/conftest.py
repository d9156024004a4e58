import pytest

from tests.experiments import Lab


@pytest.fixture
def twins(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    return Lab(tmp_path / "a"), Lab(tmp_path / "b")
