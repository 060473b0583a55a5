"""From an installation, the tarball and the .deb, every command does its main job outside the checkout."""

import shutil

from support import BUILD, LatheTest, main

PROJECT = """cmake_minimum_required(VERSION 3.20)
project(user C CXX)
find_package(Lathe REQUIRED)
add_executable(block_sizes examples/library/block_sizes.c)
target_link_libraries(block_sizes Lathe::lathe)
cocl_add_executable(application examples/capture/smooth.cu)
"""


class Packages(LatheTest):
    def use(self, prefix):
        moved = prefix.rename(self.folder / "moved here")
        self.assertEqual([path for path in moved.rglob("*") if path.is_symlink() and moved not in path.resolve().parents], [])
        shutil.copytree(moved / "share/doc/lathe/examples", self.folder / "examples")
        self.write("a", "abc")
        self.write("k.cu", "#include <kat/on_device/shuffle.cuh>\n__global__ void k(int *y) { y[threadIdx.x] = kat::shuffle_down((int)threadIdx.x, 1); }")
        for command in ("lathe devices", "lathe inspect k.cu", "lathe run k.cu -a y=out:32 -b32 -g1 -n1",
                        "lathe run examples/guide/transpose.yaml -k tiled -n8 --json r.json", "lathe compare r.json r.json",
                        "lathe tune examples/guide/transpose.yaml -k tiled --param TILE=16,8",
                        "kernel-runner --opencl -K vector_accumulate -a A=a,B=a", "reduce 1 --sizes 1000 --json s.json", "lathe plot s.json -o s.svg",
                        "cocl examples/capture/smooth.cu -o smooth", "lathe capture --into cases -- ./smooth", "lathe run cases/smooth/case.yaml -n1",
                        "kff examples/capture/smooth.cu"):
            program, *words = command.split()
            self.run_program(moved / "bin" / program, *words)
        return moved

    def test_installation_and_its_packages_for_cmake_and_pkg_config(self):
        self.run_program("cmake", "--install", BUILD, "--prefix", self.folder / "prefix")
        prefix = self.use(self.folder / "prefix")
        self.write("CMakeLists.txt", PROJECT)
        self.run_program("cmake", "-S", ".", "-B", "b", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.run_program("cmake", "--build", "b")
        self.run_program(self.folder / "b/application")
        self.run_program(self.folder / "b/block_sizes", "examples/saxpy/saxpy.yaml", "args/n", "100")
        self.run_program("pkg-config", "--exists", "lathe", "lathe-cc", "kat", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{prefix}/share/pkgconfig"})

    def test_tarball(self):
        self.run_program("cmake", "--build", BUILD, "--target", "tarball")
        self.run_program("tar", "xf", next(BUILD.glob("lathe-*.tar.gz")))
        prefix = self.use(next(self.folder.glob("lathe-*")))
        self.assertIn(f"{prefix}/bin/../lib/libyaml", self.run_program("ldd", prefix / "bin/lathe").stdout)

    def test_deb(self):
        self.run_program("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "made")
        package = next(self.folder.glob("made/*.deb"))
        self.assertIn("libyaml", self.run_program("dpkg-deb", "--field", package, "Depends").stdout)
        self.run_program("dpkg-deb", "-x", package, "root")
        self.use(self.folder / "root/usr")


if __name__ == "__main__":
    main()
