# Each target creates the environment and builds what it needs.

PYTHON ?= python3
WERROR ?= OFF
BIN := $(CURDIR)/.venv/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc src -type f -not -name '*.pyc')
CXX_FILES := $(shell find csrc tests -name '*.cpp' -o -name '*.h')

.PHONY: demo test lint format bench clean

demo: .venv/has-package
	$(BIN)/python examples/digits.py

test: .venv/has-test
	$(BIN)/pytest -n auto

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

# One of the dependency groups in pyproject.toml.
.venv/has-%: .venv/has-package
	$(BIN)/pip install --quiet --group $*
	touch $@
