# The short way in. CMake does the building, and scripts/setup installs what is missing first.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)

.PHONY: all demo test test-all lint bench gemm reduce clean

all:
	@scripts/setup
	@test -f $(BUILD)/build.ninja -a -z "$(CMAKE_FLAGS)" || cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build $(BUILD) -j $(JOBS)

gemm reduce: all

demo: all
	$(BUILD)/bin/lathe run examples/saxpy/saxpy.yaml

test: all
	$(CTEST) --test-dir $(BUILD) -LE slow

test-all: all
	@scripts/setup slow
	$(CTEST) --test-dir $(BUILD)

lint: all
	@scripts/setup lint
	BUILD=$(BUILD) scripts/lint

bench: all
	@status=0; for script in benchmarks/bench_*.py; do echo "== $$script"; \
	    LATHE_BUILD=$(abspath $(BUILD)) python3 $$script || status=1; done; exit $$status

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize
