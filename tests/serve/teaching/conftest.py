import pytest

from tests.support import COMMAND, serving, wait_for


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(
        [*COMMAND, "serve", "--runtime", "onnxruntime"], tmp_path_factory.mktemp("teaching") / "log"
    ) as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        yield client
