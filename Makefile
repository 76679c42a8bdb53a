PYTHON ?= python3
BIN := .venv/bin
SERVERS ?= build/servers

.PHONY: install demo test test-servers test-install lint models pins

install: .venv/installed

demo: install
	$(BIN)/cupdask demo --out results/demo

test: install
	$(BIN)/pytest

# As root, after .ci/install-servers.
test-servers: install
	CUPDASK_SERVERS="$(abspath $(SERVERS))" $(BIN)/pytest tests/servers

test-install: install
	.ci/check-install

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs CUPDASK_DATA. Bring each model's card up to date afterwards.
models: install
	for name in tcga-exome msk-panel; do \
		$(BIN)/cupdask run jobs/$$name.toml --data "$$CUPDASK_DATA" || exit; \
		rm cupdask/trained/$$name/arrays-*.npz; \
		cp results/$$name/model/model.json results/$$name/model/arrays-*.npz cupdask/trained/$$name || exit; \
	done

pins: install
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

# Without compiled bytecode, every import takes three times as long.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[dev]'
	touch $@
