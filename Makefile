# Each target creates the environment and builds what it needs.

PYTHON ?= python3
WERROR ?= OFF
BIN := $(CURDIR)/.venv/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc src -type f -not -name '*.pyc')
CXX_FILES := $(shell find csrc tests -name '*.cpp' -o -name '*.h')

.PHONY: demo test lint format docs dist bench clean

demo: .venv/has-package
	$(BIN)/python examples/digits.py

# tqdm cuts its bar to COLUMNS, and tests read the bar.
test: .venv/has-test
	COLUMNS=200 $(BIN)/pytest -n auto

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
	PATH="$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/dist/*.whl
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
.venv/has-dist: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group dist
	touch $@

# One of the dependency groups in pyproject.toml.
.venv/has-%: .venv/has-package
	$(BIN)/pip install --quiet --group $*
	touch $@
