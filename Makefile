# The short way in. CMake does the building, and scripts/setup installs what is missing first.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)

.PHONY: all demo test test-all test-sanitized lint bench gemm reduce install package clean

all:
	@scripts/setup
	@test -f $(BUILD)/build.ninja -a -z "$(CMAKE_FLAGS)" || cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build $(BUILD) -j $(JOBS)

gemm reduce: all

demo: all
	$(BUILD)/bin/lathe run examples/saxpy/saxpy.yaml

test: all
	@scripts/setup test || echo "The tests that need these will be skipped." >&2
	$(CTEST) --test-dir $(BUILD) -LE slow

test-all: all
	@scripts/setup test
	@scripts/setup slow
	@scripts/setup-drivers $(BUILD)/drivers
	@scripts/setup package
	$(CTEST) --test-dir $(BUILD)
	$(MAKE) test-sanitized

# PoCL is not sanitized, so the kernels that it built for the plain tests serve again.
test-sanitized:
	@mkdir -p $(BUILD)/test-cache/pocl $(BUILD)-sanitize/test-cache
	@test -e $(BUILD)-sanitize/test-cache/pocl || ln -sr $(BUILD)/test-cache/pocl $(BUILD)-sanitize/test-cache/pocl
	$(MAKE) test BUILD=$(BUILD)-sanitize CMAKE_FLAGS=-DLATHE_SANITIZE=ON

lint: all
	@scripts/setup lint
	BUILD=$(BUILD) scripts/lint

bench: all
	@status=0; for script in benchmarks/bench_*.py; do echo "== $$script"; \
	    LATHE_BUILD=$(abspath $(BUILD)) python3 $$script || status=1; done; exit $$status

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

package: all
	@scripts/setup package
	cmake --build $(BUILD) --target tarball package

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize
