import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import zipped


@pytest.mark.slow
def test_schemathesis_finds_no_fault(client, synthetic, tmp_path):
    job = client.post("/v1/evaluations", files={"dataset": zipped(synthetic)}).json()
    (tmp_path / "schemathesis.toml").write_text(
        "[[operations]]\n"
        # Only where the id is a job's. A set that was just made must be asked for by its own.
        'include-name-regex = "^GET /v1/(jobs|evaluations|batches|collections|adaptations)/"\n'
        f'parameters = {{ "path.id" = "{job["id"]}" }}\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"]
    # Random bytes fit the schema of a file, and are still no image or zip.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    options = ["--max-examples", "25", "--seed", "0", "--no-color", "--generation-database", "none"]
    finished = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "Traceback" not in client.log.read_text()
