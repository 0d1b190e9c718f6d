# The usual jobs. Each installs what it needs, so any of them can be the first on a fresh machine.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
BUILD := build/package
PIP := $(BIN)/python -m pip install --quiet
export PATH := $(BIN):$(PATH)
export CCACHE_BASEDIR ?= $(CURDIR)

.PHONY: demo test lint sanitize fuzz bench docs wheel test-packages test-hdf5 test-aarch64 install clean

demo: install .venv/group-demo
	$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

test: install .venv/group-test build/tensorflow/ready
	$(BIN)/cmake --build $(BUILD)
	$(BUILD)/tests/cpp/batchmill_tests --gtest_brief=1
	BATCHMILL_BUILD=$(CURDIR)/$(BUILD) $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4

lint: install .venv/group-lint
	scripts/lint.sh $(BUILD)

sanitize: .venv/group-build .venv/group-test
	$(BIN)/cmake --workflow --preset asan
	scripts/test-python-asan.sh build/asan
	$(BIN)/cmake --workflow --preset tsan

fuzz: .venv/group-build
	test -n "$$FUZZ_CXX" || scripts/install-system.sh clang-16 libclang-rt-16-dev
	tests/fuzz/run.sh

bench: install .venv/group-test
	$(BIN)/cmake --build $(BUILD) --target inflate_limit jpeg_limit
	scripts/install-peers.sh
	$(BIN)/python bench/run.py --publish $(ONLY)

docs: install .venv/group-docs
	$(BIN)/mkdocs build --strict

wheel: .venv/group-build .venv/group-wheel
	scripts/build-wheel.sh

test-packages: wheel .venv/group-test
	scripts/test-packages.sh

test-hdf5: .venv/group-build
	scripts/test-hdf5.sh 1.14 2

test-aarch64: .venv/group-build
	scripts/test-aarch64.sh

# Builds the package and the command, and installs both into .venv.
install: .venv/group-build
	@echo "Building batchmill, which takes a few minutes the first time"
	@scripts/install-package.sh $(BUILD)

clean:
	rm -rf build dist

.venv/ready: scripts/install-system.sh scripts/libraries.txt
	scripts/install-system.sh
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	touch $@

build/tensorflow/ready: .venv/group-test
	rm -rf $(@D)
	$(PIP) --no-deps --no-compile --target $(@D) --group tensorflow
	touch $@

.venv/group-%: .venv/ready pyproject.toml
	$(PIP) --group $*
	touch $@
