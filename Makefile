# Each target creates the environment and builds what it needs.

SHELL := bash
PYTHON ?= python3
WERROR ?= OFF
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc src -type f -not -name '*.pyc')
CXX_FILES := $(shell find csrc tests -name '*.cpp' -o -name '*.h')

.PHONY: demo test test-native test-gpu gpu-check test-ecosystem cross stress-quick stress lint format docs dist bench clean

demo: .venv/has-package
	$(BIN)/python examples/digits.py

test: test-native .venv/has-test
	$(BIN)/pytest -n auto --ignore tests/ecosystem --ignore tests/gpu

# The GPU's code without a GPU: run by Triton's interpreter, and compiled for four kinds of card.
test-gpu: export WIDEMARGIN_EXAMPLES ?= 15
test-gpu: .venv/has-test .venv/has-gpu
	TRITON_INTERPRET=1 $(BIN)/pytest -n auto tests/gpu

# On a card. It downloads nothing, so PYTHON must have the packages that docs/gpu.md lists.
gpu-check: export PATH := $(subst $(BIN):,,$(PATH))
gpu-check: export PYTHONPATH := $(CURDIR)/build/gpu:$(PYTHONPATH)
gpu-check: export WIDEMARGIN_EXAMPLES ?= 15
gpu-check:
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade \
	    --target build/gpu .
	$(PYTHON) -c 'from widemargin._common.devices import find_card; print(find_card("cuda"))'
	$(PYTHON) -m pytest -q -n logical --maxprocesses 12 tests/gpu
	$(PYTHON) benchmarks/gpu.py $(BENCH)

# Inside other people's libraries, which are large to install.
test-ecosystem: .venv/has-ecosystem
	$(BIN)/pytest -n auto tests/ecosystem

cross: .venv/has-cross
	.ci/cross-build

# The core's own checks, without Python.
test-native: .venv/has-native
	$(BIN)/cmake -S . -B build/native -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
	    -DWIDEMARGIN_PYTHON=OFF -DWIDEMARGIN_WERROR=$(WERROR)
	$(BIN)/cmake --build build/native -- --quiet
	build/native/check

# These two need an x86-64 Linux host with qemu-user and g++-aarch64-linux-gnu.
stress-quick: export WIDEMARGIN_EXAMPLES ?= 15
stress-quick: .venv/has-stress
	tests/stress/sanitize.sh address -n auto \
	    tests/kernel/test_{solver,tiles,warm_start,sparse,prediction,given_kernels,wide_rows}.py \
	    tests/linear/test_{solvers,classes}.py tests/estimators/test_margins.py \
	    tests/stress/test_hostile.py tests/cli/test_text.py tests/io/test_bad_libsvm.py \
	    tests/distributed/test_{kernel,linear}.py
	tests/stress/sanitize.sh thread tests/stress/test_concurrency.py tests/kernel/test_solver.py \
	    tests/{estimators,linear}/test_limits.py tests/linear/test_solvers.py \
	    -k '(threads or ctrl_c or share_rows) and not memory'
	tests/stress/emulate.sh

# This one also needs the packages that tests/stress/emulate_avx512.sh lists.
stress: export WIDEMARGIN_STRESS := 1
stress: export WIDEMARGIN_EXAMPLES := 200
stress: stress-quick
	$(BIN)/pytest -n auto tests/stress
	tests/stress/emulate_avx512.sh

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/cython-lint src
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	printf '%s\n' $(filter %.cpp,$(CXX_FILES)) | xargs -P 4 -I {} \
	    $(BIN)/clang-tidy --quiet {} -- -std=c++20 -Icsrc -DWIDEMARGIN_UNIT_ISA=baseline

format: .venv/has-lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

docs: .venv/has-docs
	$(BIN)/sphinx-build -W --keep-going docs site

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: .venv/has-dist
	rm -rf dist build/dist
	$(BIN)/python -m build --outdir build/dist
	mkdir dist
	cp build/dist/*.tar.gz dist
ifeq ($(shell uname),Linux)
	$(BIN)/auditwheel repair --wheel-dir dist build/dist/*.whl
else
	cp build/dist/*.whl dist
endif
	$(BIN)/abi3audit --strict --summary dist/*.whl

bench: .venv/has-bench
	$(BIN)/python benchmarks/compare.py

clean:
	rm -rf .venv build dist site

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'

.venv/has-package: $(SOURCES) | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet . --config-settings cmake.define.WIDEMARGIN_WERROR=$(WERROR)
	touch $@

# These tools need no installed package.
.venv/has-dist .venv/has-cross: .venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	touch $@

.venv/has-native: | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet cmake ninja
	touch $@

# One of the dependency groups in pyproject.toml.
.venv/has-%: .venv/has-package
	$(BIN)/pip install --quiet --group $*
	touch $@
