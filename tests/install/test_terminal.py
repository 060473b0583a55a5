"""What only a terminal shows: completion in real shells, colour and progress."""

import os
import pty
import select
import shutil
import subprocess
import unittest

from support import BIN, BUILD, ROOT, LatheTest, main

# What is typed, and the words that the shell then has. An X shows that no space was added.
COMPLETIONS = {
    "lathe ca\t": "lathe|capture",
    "kernel-runner --zero\t": "kernel-runner|--zero-outputs",
    "lathe run tw\t-k se\t": "lathe|run|two kernels.cl|-k|second",
    "lathe run 'two kernels.cl' -k 'fi\t": "lathe|run|two kernels.cl|-k|first",
    "lathe run ~/two\\ kernels.cl -k first -a count=1,c\te\tX": "kernels.cl|-k|first|-a|count=1,cells=X",
    "lathe run -a x=dat\t--cache=c\t": "lathe|run|-a|x=data.npy|--cache=cold",
    "lathe run scale.yaml -k sc\t": "lathe|run|scale.yaml|-k|scale<int, 2>",
    "lathe bench red\twarp_s\t": "lathe|bench|reduce|warp_shuffle_down",
    "lathe run $(touch\\ made) -k zz\t\x15ended": "ended",
}


class Terminal(LatheTest):
    def start(self, *argv, env):
        self.terminal, own_end = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        child = subprocess.Popen(argv, cwd=self.folder, env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env},
                                 stdin=own_end, stdout=own_end, stderr=own_end, start_new_session=True)
        os.close(own_end)
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)

    def read_until(self, mark):
        shown = b""
        while mark not in shown:
            self.assertTrue(select.select([self.terminal], [], [], 200)[0], shown)
            shown += os.read(self.terminal, 4096)
        return shown

    def assert_completes(self, shell, setup):
        self.write("two kernels.cl", "__kernel void first(int count, __global int *cells) {}\n__kernel void second(int size) {}\n")
        self.write("scale.cu", "template <class T, int N> __global__ void scale(T *x) { *x *= N; }\n")
        self.write("scale.yaml", "lathe: 1\nsource: scale.cu\nkernel: scale<int,2>\n")
        self.write("data.npy", "")
        # Completion gives up on a slow compile, so it is to find these in the cache.
        self.lathe("inspect", "two kernels.cl")
        self.lathe("inspect", "scale.yaml")
        cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
        self.start(*shell, env={"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(self.folder), "XDG_CACHE_HOME": cache})
        os.write(self.terminal, f'{setup}; show() {{ local IFS="|"; echo "<""<$*>"">"; }}; show\n'.encode())
        self.read_until(b">>")
        for typed, words in COMPLETIONS.items():
            os.write(self.terminal, f"{typed}\x01show \n".encode())
            self.assertIn(f"{words}>>", self.read_until(b">>\r").decode())
        self.assertFalse((self.folder / "made").exists())

    def test_bash(self):
        self.assert_completes(["bash", "--norc"], f"source '{BUILD}/share/bash-completion/completions/lathe'")

    @unittest.skipUnless(shutil.which("zsh"), "no zsh")
    def test_zsh(self):
        self.assert_completes(["zsh", "-f"], f"bindkey -e; fpath+='{BUILD}/share/zsh/site-functions'; autoload compinit; compinit -uD")

    def test_colour_and_progress(self):
        command = ["run", ROOT / "examples/saxpy/saxpy.cl", "-a", "n=8,a=2,x=iota:n,y=iota:n", "-b4", "-on", "--expect", "y=zeros:n"]
        piped = self.lathe(*command, code=1)
        self.assertNotIn("\033", piped.stdout + piped.stderr)
        for env, has_colour, has_progress in [({}, True, True), ({"NO_COLOR": "1"}, False, True), ({"TERM": "dumb"}, False, False)]:
            self.start(BIN / "lathe", *command, env=env)
            shown = self.read_until(b"allowed")
            self.assertEqual((b"\033[1;31m" in shown, b"checking and timing" in shown), (has_colour, has_progress), shown)


if __name__ == "__main__":
    main()
