"""The numbers that blas/cublas.h declares are NVIDIA's."""

import re
from pathlib import Path

from support import ROOT, LatheTest, main, skip_file

HEADERS = Path("/usr/local/cuda/include")


class DeclarationsTest(LatheTest):
    def test_constants(self):
        declared = re.findall(r"^    (CU\w+) = (-?\d+),", (ROOT / "blas/cublas.h").read_text(), re.MULTILINE)
        theirs = (HEADERS / "cublasLt.h").read_text() + (HEADERS / "cublas_api.h").read_text()
        known = [(name, value) for name, value in declared if name in theirs]  # an older toolkit lacks a few
        self.assertGreater(len(known), 35)
        checks = "".join(f'static_assert({name} == {value}, "{name}");\n' for name, value in known)
        checks += 'static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == 96, "CublasAlgorithmNeeds");\n'
        checks += 'static_assert(offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize) == 64, "its bytes");\n'
        self.run_program(
            "c++", "-fsyntax-only", "-I", HEADERS, self.write("check.cpp", "#include <cublasLt.h>\n" + checks)
        )


if __name__ == "__main__":
    if not (HEADERS / "cublasLt.h").exists():
        skip_file("no cuBLAS headers")
    main()
