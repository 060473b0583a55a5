"""`lathe task` on candidates that crash or hang."""

from pathlib import Path
from textwrap import indent

import fake_cuda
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


def test_a_candidate_is_judged_again_if_its_judge_was_killed(write):
    reference = Path("double/reference.py")
    dies_once = "import os\nif os.path.exists('doomed'): os.remove('doomed'); os.kill(os.getpid(), 9)\n"
    reference.write_text(reference.read_text().replace("    return 2 *", indent(dies_once, "    ") + "    return 2 *"))
    write("doomed", "")
    write("tries/right.py", RIGHT)

    assert verdict("double", "tries", "--limit", "1", code=1)["results"][0]["transient"]
    assert verdict("double", "tries", "--limit", "1", code=0)["results"][0]["status"] == "ok"


def test_a_hang_is_ended(write):
    result = verdict(
        "double", write("hangs.py", "def custom_kernel(data):\n    while True: pass"), "--timeout", "3", code=4
    )
    assert result["timed_out"]


def test_each_gpu_judges_its_share(write, monkeypatch):
    for name, value in {**fake_cuda.environment(), "CUDA_VISIBLE_DEVICES": "3,5"}.items():
        monkeypatch.setenv(name, value)
    for name in "abcd":
        write(f"tries/{name}.py", f"import os\nopen('loads', 'a').write(os.environ['CUDA_VISIBLE_DEVICES'])\n{RIGHT}")

    assert len(verdict("double", "tries", "--devices", "all", "--limit", "1", code=0)["results"]) == 4
    loads = Path("loads").read_text()
    assert (len(loads), set(loads)) == (4, {"3", "5"})
    assert "numbers below 2" in lathe_task("double", "tries", "--devices", "2", code=2).stderr


STAND_IN_SBATCH = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
for job in $(seq "$3" | grep . || echo 1); do SLURM_ARRAY_TASK_ID=$job sh "$@"; done
echo 42
"""


def test_a_cluster_judges_each_candidate_once(write, monkeypatch):
    for name, text in (("sbatch", STAND_IN_SBATCH), ("squeue", "#!/bin/sh\n")):
        Path(write(f"bin/{name}", text)).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=":")
    for name in "abc":
        write(
            f"tries/{name}.py",
            f"import os\nopen('loads', 'a').write(os.environ['SLURM_ARRAY_TASK_ID'] + '{name} ')\n{RIGHT}",
        )

    assert len(verdict("double", "tries", "--slurm", "2", "--limit", "1", code=0)["results"]) == 3
    assert Path("loads").read_text().split() == ["1a", "1c", "2b"]
