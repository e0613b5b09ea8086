# Each target but `gpu-check` sets up what it needs in .venv.
# Only `demo` does without PyTorch, which is the tests' oracle.
PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n $(WORKERS) --dist worksteal
# The tests that run on whichever `--device` is given.
ANY_DEVICE := tests/operators tests/kernels/*/test_any_device.py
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
	$(PYTEST) $(ANY_DEVICE) --block-numba
	$(PYTEST) $(ANY_DEVICE) --device cuda
	$(PYTEST) $(ANY_DEVICE) --device cuda --block-numba
	$(PYTEST) tests/conformance/test_cuda_kernels.py $(REAL_GPUS)

test-full: setup-dev
	$(PYTEST) --full $(REAL_GPUS)
	$(PYTEST) $(ANY_DEVICE) --full --block-numba
	$(PYTEST) $(ANY_DEVICE) --checked
	$(PYTEST) tests/conformance/test_databases.py $(ANY_DEVICE) --full --device cuda
	$(PYTEST) $(ANY_DEVICE) --full --device cuda --block-numba
	@if $(LESSER_CPU) $(BIN)/python -c "from jittensor.codegen import target; assert not target.missing_features()" 2>/dev/null; \
	then set -x; $(LESSER_CPU) $(PYTEST) -k "not cuda"; else echo "Skipped $(LESSER_CPU): this processor cannot run it"; fi

# On a real GPU, with whatever $(PYTHON) has installed. `tools/gpu_check.py --help` lists the parts.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(PART) $(ARGS)

lint: setup-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup-dev
	for suite in start models compiled kernels sparse overhead; do $(BIN)/python bench/race.py $$suite; done | tee .venv/race.txt
	$(BIN)/python -m bench.chart .venv/race.txt docs/speed.svg
	for suite in models compiled kernels sparse; do $(BIN)/python bench/race.py $$suite --sizes 7; done
	$(BIN)/python bench/variants.py --rounds 3
	for name in limits first_step scaling generate classify operators; do $(BIN)/python -m bench.$$name; done

stubs: setup-dev
	$(BIN)/python tools/generate_stubs.py
	$(BIN)/python tools/generate_reference.py
	$(BIN)/python -m tools.record_interface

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
