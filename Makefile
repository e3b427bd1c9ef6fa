# Each target first installs what it lacks: see scripts/setup.sh.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
IN ?=
BENCH ?=
export IN

activate := source .deps/activate
configure := cmake -S . -B build -G Ninja --log-level=WARNING -DVOXMILL_PYTHON=ON \
  -DPython_EXECUTABLE="$(CURDIR)/.deps/venv/bin/python" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DVOXMILL_TESTS=ON -DVOXMILL_NVIDIA="$(CURDIR)/.deps/nvidia/nvidia"

.PHONY: build setup configure demo test lint format bench clean distclean

build: configure
	@$(activate); cmake --build build --target voxmill_cli _voxmill

setup:
	@scripts/setup.sh

configure: setup
	@$(activate); $(configure) > /dev/null

demo: build
	@$(activate); scripts/demo.sh "$$IN"

test: configure
	@scripts/setup.sh test
	@$(activate); cmake --build build
	@$(activate); build/tests/voxmill_tests --gtest_brief=1
	@$(activate); pytest -q -n auto

lint: configure
	@scripts/setup.sh test lint
	@$(activate); python scripts/lint.py

format: setup
	@scripts/setup.sh lint
	@$(activate); python scripts/lint.py --fix

bench: build
	@scripts/setup.sh test bench
	@$(activate); cmake --build build --target voxmill_floor
	@$(activate); python -m bench $(BENCH)

clean:
	rm -rf build demo

distclean: clean
	rm -rf .deps
