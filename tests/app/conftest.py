import pytest

from tests.app.browsing import DEMO, open_demo
from tests.support import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """With the bundled model, and a tiny one that counts otherwise."""
    folder = tmp_path_factory.mktemp("demo")
    with serving(DEMO, folder / "log", {"TMPDIR": str(folder)}) as client:
        client.folder = folder
        yield client


@pytest.fixture
def demo(page, server):
    return open_demo(page, server.base_url)
