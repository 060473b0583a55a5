"""`lathe task` on candidates that crash or hang."""

from pathlib import Path

import pytest
from tasks import lathe_task, verdict
from test_task import RIGHT

pytestmark = pytest.mark.usefixtures("doubling_task")


def test_a_batch_survives_crashes_and_resumes(write):
    write("tries/broken.py", "def custom_kernel(")
    write("tries/crashes.py", "import os\ndef custom_kernel(data): os.abort()")
    write("tries/counts.py", "open('loads', 'a').write('x')\n" + RIGHT)
    for _ in range(2):
        broken, counts, crashes = verdict("double", "tries", code=1)["results"]
        assert (broken["status"], counts["status"], crashes["status"]) == ("compile-failed", "ok", "launch-failed")
        assert "SIGABRT" in crashes["error"]
    assert Path("loads").read_text() == "x"

    write("tries/broken.py", RIGHT)
    assert "2 of 3 passed" in lathe_task("double", "tries", code=1).stdout


def test_a_hang_is_ended(write):
    result = verdict(
        "double", write("hangs.py", "def custom_kernel(data):\n    while True: pass"), "--timeout", "3", code=4
    )
    assert result["timed_out"]
