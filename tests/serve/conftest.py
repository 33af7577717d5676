import pytest

from tests.support import COMMAND, serving, wait_for


@pytest.fixture(scope="session")
def client(trained, synthetic, tmp_path_factory):
    limits = ["--max-body-mb", 1, "--max-upload-mb", 3, "--max-unpacked-mb", 60]
    command = [*COMMAND, "serve", "--model", "bundled", "--model", f"mine={trained}", *limits]
    with serving(
        [*command, "--demo", "--data-root", synthetic.parent], tmp_path_factory.mktemp("server") / "log"
    ) as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        yield client


@pytest.fixture(scope="session")
def files(pair_files):
    return {name: path.read_bytes() for name, path in zip(("rgb", "thermal"), pair_files, strict=True)}
