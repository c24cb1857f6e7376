import pytest

from promises.samples import copy_samples


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """A copy of the stored samples, as the current folder."""
    monkeypatch.chdir(copy_samples(tmp_path))
    return tmp_path
