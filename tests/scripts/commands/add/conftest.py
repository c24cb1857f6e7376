"""A suite with no cases."""

import pytest


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite/bundles").mkdir(parents=True)
    return tmp_path / "suite"
