import pytest

from support.hip_programs import Hipcc


@pytest.fixture(scope="session")
def hipcc(toolchain, tmp_path_factory):
    return Hipcc(tmp_path_factory)
