PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, each of which would compile irc again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: export test test-slow lint check docs proto bench interop fuzz compat

export: .venv/.installed
	$(BIN)/irc export

test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# Needs a network: MindSpore's rule files, a pretrained model, and installs in new environments.
test-slow: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: .venv/.installed
	$(BIN)/irc export --check
	$(BIN)/python tools/operator_docs.py --check
	$(BIN)/python tools/core_docs.py --check
	$(BIN)/python tools/numpy_docs.py --check
	$(BIN)/irc verify

docs: .venv/.installed
	$(BIN)/python tools/index_operators.py
	$(BIN)/python tools/operator_docs.py
	$(BIN)/python tools/core_docs.py
	$(BIN)/python tools/numpy_docs.py

proto: .venv/.installed
	$(BIN)/pip install -q grpcio-tools
	$(BIN)/python tools/generate_proto.py

PYTHON_NEWEST ?= python3.13
compat: .venv/.dev
	$(BIN)/python tools/check_install.py wheel --python $(PYTHON_NEWEST) --extras
	$(BIN)/python tools/check_install.py sdist --python $(PYTHON_NEWEST)
	$(BIN)/python tools/check_install.py wheel --lowest

fuzz: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python tools/fuzz.py

bench: .venv-bench/.installed .venv-mindspore-2.0/.installed
	.venv-bench/bin/python -m benchmarks
	.venv-bench/bin/python -m benchmarks.mindspore_export .venv-mindspore-2.0/bin/python

interop: .venv/.installed .venv-mindspore/.installed .venv-mindspore-2.0/.installed
	$(BIN)/python tools/interop.py --python .venv-mindspore/bin/python
	$(BIN)/python tools/interop_rules.py --python .venv-mindspore-2.0/bin/python

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

.venv-bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -e '.[bench]'
	touch $@

.venv-mindspore/.installed:
	$(PYTHON) -m venv .venv-mindspore
	.venv-mindspore/bin/pip install -q mindspore==2.10.0
	touch $@

PYTHON_MINDSPORE_2_0 ?= python3.9
.venv-mindspore-2.0/.installed:
	$(PYTHON_MINDSPORE_2_0) -m venv .venv-mindspore-2.0
	.venv-mindspore-2.0/bin/pip install -q mindspore==2.0.0 \
		'numpy<1.24' 'protobuf<3.21' 'scipy<1.11' 'pillow<10'
	touch $@
