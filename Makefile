# Every target sets up what it needs: uv in .tools, then the locked environment in .venv.
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
FOLDERS := components data_contracts deploy flows sql

.PHONY: setup demo test lint

setup: $(UV)
	$(UV) sync --frozen

demo: setup
	$(BIN)/slatewise demo

test: setup
	$(BIN)/pytest -q

lint: setup .typing/slatewise
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

# mypy and editors cannot follow the package-dir mapping, so they get a tree of links.
.typing/slatewise:
	mkdir -p $@
	touch $@/__init__.py
	for folder in $(FOLDERS); do ln -s ../../$$folder $@/$$folder; done
