PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STUBS ?= .
REFERENCE ?= docs/reference
# buf and grpcurl are looked for here first, which is where .ci/run puts them.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Many containers set this, and each test worker would then spend seconds compiling the tests again at every run.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench bench-quick chaos install compile demo test test-slow test-deploy test-kubernetes lint stubs reference site constraints

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || { \
		echo "WoC-Bots needs Python 3.11 to 3.13, and $(PYTHON) is not one of those." \
			"Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/wocbots demo

# Tests start hundreds of processes, which must not each compile the source again.
compile: install
	$(BIN)/python -m compileall -q wocbots wocbots_cli agent_node *_service services

# The quick tests keep their files in memory if it has room, so that they don't wait for the disk at each commit.
SCRATCH ?= $(if $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4000000'),/dev/shm,/tmp)

# Files run in their order, so that a worker makes a folder's fixtures once, and no long file comes last.
test: compile
	folder=$$(mktemp -d $(SCRATCH)/wocbots.XXXXXX) && trap 'rm -rf "$$folder"' EXIT && \
		$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m 'not slow' --ignore tests/e2e \
			--basetemp "$$folder"

# These tests often wait, so three workers fill two cores.
test-slow: compile
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m slow

# It runs on real Docker engines. tests/deploy/conftest.py says how to name them.
test-deploy: install
	$(BIN)/pytest tests/deploy --ignore tests/deploy/test_kubernetes.py --timeout 1800 --durations 8

# It needs a cluster too, and can run beside test-deploy. The test's own file says how to name the cluster.
test-kubernetes: install
	$(BIN)/pytest tests/deploy/test_kubernetes.py --timeout 1800 --durations 4

# For example: make chaos CHAOS="--seed 7 --faults 150"
chaos: compile
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.chaos $(CHAOS)

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks $(BENCH)

bench-quick:
	$(MAKE) bench BENCH=--quick

lint: site
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	buf lint protos
	$(BIN)/pytest --quiet tests/released/test_protos.py
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent stubs STUBS="$$fresh" && \
		diff --recursive --exclude=__init__.py --exclude=__pycache__ "$$fresh/wocbots/v1" wocbots/v1
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent reference REFERENCE="$$fresh" && \
		diff --from-file docs/reference "$$fresh"/*.md

reference: install
	$(BIN)/python -m docs.generate $(REFERENCE)

site: install
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs . site

stubs: install
	$(BIN)/python -m grpc_tools.protoc --proto_path=protos \
		--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) \
		protos/wocbots/v1/*.proto

constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
