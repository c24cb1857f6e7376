import pytest


@pytest.fixture(scope="session", autouse=True)
def _needs_torch(torch):
    """Its workers end with the session, so that tests of leaks elsewhere never meet them."""
    yield
    from hipclaim_scripts.check.pool import POOL

    POOL.close()
