# Each target but `gpu-check` sets up what it needs in .venv.
# Only `demo` does without PyTorch, which is the tests' oracle.
PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n $(WORKERS) --dist worksteal
LESSER_CPU := JITTENSOR_CPU=x86-64-v3
# Compiles every CUDA kernel for these architectures. NVIDIA's toolkit is for Linux alone.
ifeq ($(shell uname),Linux)
REAL_GPUS := --architectures 80,90 --every-kernel
endif

.PHONY: demo test test-full gpu-check lint bench stubs setup setup-dev
.NOTPARALLEL:

demo: setup
	$(BIN)/python examples/train_gpt.py

# The runs that block Numba prove that cached code needs nothing of it.
test: setup-dev
	$(PYTEST) --durations 10
	$(PYTEST) tests/operators --block-numba
	$(PYTEST) tests/operators --device cuda
	$(PYTEST) tests/operators --device cuda --block-numba
	$(PYTEST) tests/conformance/test_cuda_kernels.py $(REAL_GPUS)

test-full: setup-dev
	$(PYTEST) --full $(REAL_GPUS)
	$(PYTEST) tests/operators --full --block-numba
	$(PYTEST) tests/conformance/test_databases.py tests/operators --full --device cuda
	$(PYTEST) tests/operators --full --device cuda --block-numba
	@if $(LESSER_CPU) $(BIN)/python -c "from jittensor.codegen import target; assert not target.missing_features()" 2>/dev/null; \
	then set -x; $(LESSER_CPU) $(PYTEST) --ignore tests/cuda -k "not cuda"; else echo "Skipped $(LESSER_CPU): this processor cannot run it"; fi

# On a real GPU, with whatever $(PYTHON) has installed. `tools/gpu_check.py --help` lists the parts.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(PART) $(ARGS)

lint: setup-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup-dev
	$(BIN)/python bench/race.py start
	$(BIN)/python bench/race.py overhead
	$(BIN)/python bench/race.py kernels
	$(BIN)/python bench/race.py kernels --sizes 7
	$(BIN)/python bench/race.py models
	$(BIN)/python -m bench.operators

stubs: setup-dev
	$(BIN)/python tools/generate_stubs.py
	$(BIN)/python tools/generate_reference.py

# An editable install has no bytecode, and where Python may not write any, every start would compile the sources.
setup: .venv/installed
	@$(BIN)/python -m compileall -q src

setup-dev: .venv/installed-dev setup

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
