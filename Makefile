# Each target first installs what it lacks: see scripts/setup.sh.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
IN ?=
BENCH ?=
FUZZ ?=
DEVICE ?= cuda
export IN

activate := source .deps/activate
configure := cmake -S . -B build -G Ninja --log-level=WARNING -DVOXMILL_PYTHON=ON \
  -DPython_EXECUTABLE="$(CURDIR)/.deps/venv/bin/python" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DVOXMILL_TESTS=ON -DVOXMILL_NVIDIA="$(CURDIR)/.deps/nvidia/nvidia"

.PHONY: build setup configure configure-tests everything demo wheel test test-wheel sanitize fuzz lint format bench gpu-check gpu-pack clean distclean

build: configure
	@$(activate); cmake --build build --target voxmill_cli _voxmill

setup:
	@scripts/setup.sh

configure: setup
	@$(activate); $(configure) > /dev/null

# Configures after the tests' packages are there, since it looks for VkFFT.
configure-tests:
	@scripts/setup.sh test
	@$(activate); $(configure) > /dev/null

everything: configure-tests
	@$(activate); cmake --build build

demo: build
	@$(activate); scripts/demo.sh "$$IN"

wheel:
	@scripts/setup.sh wheel
	@$(activate); python scripts/build_wheel.py

test-wheel: wheel
	@scripts/setup.sh test
	@$(activate); pytest -q tests/wheel

test: everything
	@$(activate); build/tests/voxmill_tests --gtest_brief=1
	@$(activate); pytest -q -n auto
	@$(MAKE) --no-print-directory sanitize

sanitize: build
	@scripts/setup.sh test sanitize
	@scripts/sanitize.sh address voxmill_tests voxmill_fuzz
	@scripts/sanitize.sh thread voxmill_tests
	@build/address/tests/voxmill_tests --gtest_brief=1
	@build/thread/tests/voxmill_tests --gtest_brief=1
	@$(activate); python tests/fuzz/run.py --seconds 0

fuzz: build
	@scripts/setup.sh test sanitize
	@scripts/sanitize.sh address voxmill_fuzz
	@$(activate); python tests/fuzz/run.py $(FUZZ)

lint: configure-tests
	@scripts/setup.sh lint
	@$(activate); python scripts/lint.py

format: setup
	@scripts/setup.sh lint
	@$(activate); python scripts/lint.py --fix

bench: build
	@scripts/setup.sh test bench
	@$(activate); cmake --build build --target voxmill_floor
	@$(activate); python -m bench $(BENCH)

gpu-pack: everything
	@$(activate); scripts/pack_gpu_check.sh

gpu-check: gpu-pack
	@$(activate); build/gpu-check/run $(DEVICE)

clean:
	rm -rf build build-wheel demo dist

distclean: clean
	rm -rf .deps
