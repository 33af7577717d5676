import json
import os
import subprocess
import sys

from tests.support import write

TASK = """
import os, time
def look(report):
    report(0, 1, str(os.path.samestat(os.fstat(0), os.stat(os.devnull))), None)
    time.sleep(600)
"""


def test_a_childs_work_has_no_pipe_for_its_input_and_still_ends_with_the_server(tmp_path):
    write(tmp_path / "task.py", TASK)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}
    command = [sys.executable, "-P", "-m", "heatcount.serve.jobs.child"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as child:
        print(json.dumps({"function": "task:look", "arguments": {}}), file=child.stdin, flush=True)
        report = json.loads(child.stdout.readline())
        child.stdin.close()
        assert child.wait(60) == 1
    assert report["progress"][2] == "True"
