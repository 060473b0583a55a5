"""A search as a job array on a real one-node Slurm, which this test starts on loopback and ends again."""

import getpass
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import main, skip_file
from tuning_support import CASE, TuneTest, logged

SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"
CONFIGURATION = """
ClusterName=lathe
SlurmctldHost=localhost({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
NodeName=localhost NodeAddr={address} CPUs=2
PartitionName=all Nodes=localhost Default=YES
"""


def own_address():
    """Slurm's daemons listen either on every address or on this one."""
    return socket.gethostbyname(socket.gethostname())


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind((own_address(), 0))
        second.bind((own_address(), 0))
        return first.getsockname()[1], second.getsockname()[1]


class OnSlurm(TuneTest):
    def daemon(self, folder, *argv):
        with (folder / f"{argv[0]}.log").open("w") as log:
            child = subprocess.Popen([shutil.which(argv[0], path=SEARCH_PATH), *argv[1:]], stdout=log, stderr=log)
        self.addCleanup(child.wait)
        self.addCleanup(child.terminate)
        return child

    def queue(self, *args):
        return self.run_program("squeue", "--noheader", "--array", "--format=%i", *args).stdout.split()

    def empty_the_queue(self):
        if self.queue():
            self.run_program("scancel", *self.queue())
        self.wait_until(lambda: not self.queue())

    def setUp(self):
        super().setUp()
        home = tempfile.TemporaryDirectory(prefix="lathe-slurm-")
        self.addCleanup(home.cleanup)
        folder = Path(home.name)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, ports=free_ports(), user=getpass.getuser(), address=own_address()))
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        self.daemon(folder, "munged", "--foreground", "--force", f"--socket={folder}/munge.socket",
                    *[f"--{kind}-file={folder}/munge.{kind}" for kind in ["key", "pid", "seed"]])
        self.wait_until((folder / "munge.socket").exists)
        daemons = [self.daemon(folder, "slurmctld", "-D"), self.daemon(folder, "slurmd", "-D", "-N", "localhost")]

        def is_idle():
            logs = [log.read_text() for log in folder.glob("*.log")]
            self.assertEqual([one.poll() for one in daemons], [None, None], logs)
            return "idle" in self.run_program("sinfo", "--noheader", "--format=%T", code=None).stdout.split()

        self.wait_until(is_idle, seconds=60)
        self.addCleanup(self.empty_the_queue)

    def test_a_lost_job_is_run_again_and_the_logs_are_merged(self):
        self.write("add.yaml", CASE + "let: {copy: 0}\n")
        jobs = self.folder / "log.jsonl.jobs"
        child = self.start("--param", "SPIN=200000,0", "--param", "copy=1..45", "--strategy", "exhaustive",
                           "--slurm", "3", "--sbatch", "--time=10", "--log", "log.jsonl", "--json", "-",
                           "--header", "best one.h")
        self.wait_until(lambda: len(logged(jobs / "2-of-3.jsonl")) >= 2 or child.poll() is not None)
        self.run_program("scancel", f"{(jobs / 'queued').read_text()}_2")
        output, errors = child.communicate(timeout=400)
        self.assertEqual(child.returncode, 0, errors)
        self.assertIn("lost, and run again: 2\n", errors)
        self.assertIn("with 1 of 3 shards", errors)
        found = json.loads(output)
        self.assertEqual((found["best"]["SPIN"], len(found["results"])), (0, 90))
        self.assertEqual({entry["status"] for entry in found["results"]}, {"ok"})
        self.assertIn("#define SPIN 0", (self.folder / "best one.h").read_text())
        # Only the default, which each shard needs, may have been measured twice.
        default = found["default_result"]["configuration"]
        shared = [entry for path in jobs.glob("*.jsonl") for entry in logged(path) if entry["configuration"] != default]
        self.assertEqual(len(shared), 89)

    def test_mistakes_are_reported_without_a_job(self):
        done = self.lathe("tune", "add.yaml", "--param", "SPIN=0", "--slurm", 2, "--sbatch", "--partition=none", code=2)
        self.assertRegex(done.stderr, "(?i)sbatch failed.*partition")
        done = self.lathe("tune", "add.yaml", "--param", "SPIN=0", "--restrict", "SPIN > 0", "--slurm", 2, code=2)
        self.assertRegex(done.stderr, "^lathe: error: the space is empty")


if __name__ == "__main__":
    if not all(shutil.which(name, path=SEARCH_PATH) for name in ["munged", "slurmctld", "slurmd", "sbatch"]):
        skip_file("Slurm is not installed")
    if not own_address().startswith("127."):
        skip_file("this machine's name is not a loopback address, so Slurm would listen beyond it")
    main()
