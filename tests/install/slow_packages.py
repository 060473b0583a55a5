"""From a clone, and from its installation, tarball, .deb and wheel once the clone is gone, every command does its main job.

It is the last commit that is tested, not the working tree."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from python.tasks import GPU_MODE
from support import BUILD, ROOT, LatheTest, main, skip_file

# Each command, and something that it prints once its job is done.
JOBS = {
    "lathe --version": "lathe ",
    "lathe devices": "A .cl file runs on",
    "lathe inspect k.cu": "int *y",
    "lathe run k.cu -a y=out:32 -b32 -g1 -n1 --print y": "y = [1, 2, 3",
    "lathe run examples/guide/transpose.yaml -k tiled -n8": "of the measured peak",
    "lathe compare examples/guide/transpose.yaml tiled -k guarded -n8": "B takes",
    "lathe tune examples/guide/transpose.yaml -k tiled --param TILE=16,8": "best: TILE=",
    "lathe bench reduce 1 --no-baseline --sizes 1000 --json s.json": "shared_memory",
    "lathe plot s.json -o s.svg": "s.svg",
    "lathe cc examples/capture/smooth.cu -o smooth": "",
    "lathe capture --into cases -- ./smooth": "",
    "lathe run cases/smooth -n1": "passed",
    "lathe explain cases/smooth": "limit",
    "lathe apply cases/smooth examples/capture/edited.cu -- ./smooth": "ran 20 times",
    "lathe fuse --force --into plan -- ./smooth": "launches",
    "lathe apply plan -- ./smooth": "in place of 20",
    "lathe apply --blas -- cat /proc/self/maps": "blas",
    "lathe task double right.py -n8": "Speed-up",
    "lathe fuse examples/fuse/diffusion.cu": "4 launches become 1",
    "kernel-runner --opencl -K vector_accumulate -a A=a,B=a": "",
    "gemm 1 --sizes 64": "naive",
    "reduce 1 --sizes 1000": "shared_memory",
    "kff examples/fuse/heat.cu": "wrote heat.new.cu",
    "cocl -Iexamples/fuse heat.new.cu -o heat": "",
    "logga examples/fuse/logga/input.small.12": "eneration",
}
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(user C CXX)
find_package(Lathe REQUIRED)
find_package(kat REQUIRED)
add_executable(block_sizes examples/library/block_sizes.c)
target_link_libraries(block_sizes Lathe::lathe)
cocl_add_executable(application examples/capture/smooth.cu)
"""


class Packages(LatheTest):
    """The tests run in the order of their names, and all but the first remove the clone."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.made, cls.clone = Path(folder.name), Path(folder.name) / "clone"
        subprocess.run(["git", "clone", "-q", ROOT.as_uri(), cls.clone], check=True)
        subprocess.run(["make", "-s", "-C", cls.clone, "install", "package", f"PREFIX={cls.made}/prefix", "BUILD=build",
                        "CMAKE_FLAGS=-DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=None"], check=True, stdout=subprocess.DEVNULL)
        for package in [*cls.clone.glob("build/*.deb"), *cls.clone.glob("build/*.tar.gz")]:
            shutil.copy(package, cls.made)

    def use(self, prefix):
        for name, text in GPU_MODE.items():
            self.write(name, text)
        self.write("right.py", "def custom_kernel(data): return data[0] + data[0]")
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        self.write("a", "abc")
        self.write("k.cu", "#include <kat/on_device/shuffle.cuh>\n__global__ void k(int *y) { y[threadIdx.x] = kat::shuffle_down((int)threadIdx.x, 1); }")
        (self.folder / "home").mkdir()
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(self.folder / "home"),
               "XDG_CACHE_HOME": str(self.folder / "cache"), "POCL_CACHE_DIR": str(BUILD / "test-cache/pocl/kcache")}
        for command, shown in JOBS.items():
            program, *words = shlex.split(command)
            done = self.run_program(prefix / "bin" / program, *words, env=env)
            self.assertIn(shown, done.stdout + done.stderr, command)
        self.assertEqual((self.folder / "a.out").read_bytes(), bytes(2 * byte + 1 for byte in b"abc"))
        self.run_program("./heat", "64", "4", env=env)
        self.assertEqual(list((self.folder / "home").iterdir()), [])
        self.assertTrue(any((self.folder / "cache/lathe").iterdir()))

    def use_moved(self, prefix):
        shutil.rmtree(self.clone, ignore_errors=True)
        moved = Path(shutil.move(prefix, self.folder / "moved here"))
        self.assertEqual([path for path in moved.rglob("*") if path.is_symlink() and moved not in path.resolve().parents], [])
        for path in ["man/man1/lathe.1", "zsh/site-functions/_lathe", "bash-completion/completions/gemm", "lathe/tune-job.sh",
                     "doc/lathe/docs/guide.md", "doc/lathe/examples/saxpy/saxpy.cu"]:
            self.assertTrue((moved / "share" / path).is_file(), path)
        # Under /usr, the C library's headers lie beside Lathe's.
        for name in ["stdlib.h", "stdint.h", "math.h"]:
            (moved / "include" / name).write_text("#error the installation's include/ was searched\n")
        self.use(moved)
        for name in ["stdlib.h", "stdint.h", "math.h"]:
            (moved / "include" / name).unlink()
        return moved

    def test_clone(self):
        self.use(self.clone / "build")

    def test_deb(self):
        package = next(self.made.glob("*.deb"))
        self.assertIn("libyaml", self.run_program("dpkg-deb", "--field", package, "Depends").stdout)
        self.run_program("dpkg-deb", "-x", package, "root")
        self.use_moved(self.folder / "root/usr")

    def test_installation_and_its_packages_for_cmake_and_pkg_config(self):
        prefix = self.use_moved(self.made / "prefix")
        self.write("CMakeLists.txt", PROJECT)
        self.run_program("cmake", "-S", ".", "-B", "b", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.run_program("cmake", "--build", "b")
        self.run_program(self.folder / "b/application")
        self.run_program(self.folder / "b/block_sizes", "examples/saxpy/saxpy.yaml", "args/n", "100")
        found = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig"}
        flags = shlex.split(self.run_program("pkg-config", "--cflags", "--libs", "lathe", env=found).stdout)
        self.run_program("cc", "examples/library/block_sizes.c", *flags, "-o", "by_flags")
        self.run_program("pkg-config", "--exists", "lathe-cc", "kat", env=found)

    def test_tarball(self):
        self.run_program("tar", "xf", next(self.made.glob("*.tar.gz")))
        prefix = self.use_moved(next(self.folder.glob("lathe-*")))
        self.assertIn(f"{prefix}/bin/../lib/libyaml", self.run_program("ldd", prefix / "bin/lathe").stdout)
        for header in "thrust/sort.h", "cub/cub.cuh", "cuda/std/atomic", "nv/target":
            self.assertTrue((prefix / "share/lathe/cuda/bundled" / header).is_file(), header)

    def test_wheel(self):
        self.run_program(sys.executable, "-m", "venv", "venv")
        tools = self.folder / "venv/bin"
        if subprocess.run([tools / "pip", "-q", "install", "numpy", "scikit-build-core"]).returncode:
            self.skipTest("pip reaches no index")
        subprocess.run([tools / "pip", "-q", "install", f"git+{ROOT.as_uri()}"], check=True)

        self.write("k.cu", "__global__ void k(int *y) { y[threadIdx.x] += 1; }")
        self.write("use.py", "import lathe, numpy\n"
                   "result = lathe.run('k.cu', args={'y': numpy.arange(4, dtype='i4')}, block=4, grid=1, samples=1)\n"
                   "print(result.outputs['y'], open('/proc/self/maps').read())\n")
        printed = self.run_program(tools / "python", "use.py").stdout
        self.assertIn("[1 2 3 4]", printed)
        self.assertIn("site-packages/lathe/native/lib/libyaml", printed)
        self.use(self.folder / "venv")


if __name__ == "__main__":
    if not (ROOT / ".git").exists():
        skip_file("this is not a git checkout")
    main()
