# Every target sets up what it needs: uv in .tools, then the locked environment in .venv.
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
FOLDERS := components data_contracts deploy flows sql

.PHONY: setup demo test lint install-check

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

# Install a wheel, then the last commit by its git URL, outside the checkout, and run the demo on each.
install-check: $(UV)
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; cd "$$place"; \
	git clone --quiet "$(CURDIR)" source; \
	$(abspath $(UV)) build --quiet --wheel --out-dir . source; \
	rm -rf source; \
	$(abspath $(UV)) venv --quiet; \
	for package in ./*.whl "git+file://$(CURDIR)"; do \
		$(abspath $(UV)) pip install --quiet --python .venv --compile-bytecode --reinstall-package slatewise "$$package"; \
		.venv/bin/slatewise demo; \
	done

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

# mypy and editors cannot follow the package-dir mapping, so they get a tree of links.
.typing/slatewise:
	mkdir -p $@
	touch $@/__init__.py
	for folder in $(FOLDERS); do ln -s ../../$$folder $@/$$folder; done
