PYTHON ?= python3
BIN := .venv/bin
PINS := envs/constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --constraint $(PINS)

.PHONY: install demo test test-cluster lint format docs site

install: .venv/installed

demo: .venv/installed
	$(BIN)/retrellis demo

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# A real Slurm and a real sshd on loopback. It needs Debian or Ubuntu, and root or sudo.
test-cluster: .venv/installed-dev
	PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH} $(BIN)/python -m cluster.daemons \
		$(BIN)/python -m pytest --numprocesses 2 --dist loadfile tests/cluster

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint --config basedir=.snakemake/lint
	$(BIN)/lint-imports --no-logo
	$(BIN)/mkdocs build --strict

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

# The pages that are made from the code. The rule graph needs Graphviz, and leaves out the stamps.
docs: .venv/installed
	$(BIN)/python docs/make_settings.py > docs/settings.md
	$(BIN)/python docs/make_schema.py > config/schema.json
	$(BIN)/snakemake --rulegraph --config basedir=.snakemake/lint \
		| gvpr -c 'N[label=="all" || label=="note_settings"]{delete($$G, $$)}' \
		| dot -Tsvg > docs/rulegraph.svg

# The manual, as a site that opens at site/index.html.
site: .venv/installed-dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("retrellis needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(PINS) | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@
