PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format bench

demo: .venv/.runtime
	$(BIN)/rewardlang check epidemic/potential_field
	$(BIN)/rewardlang show epidemic/potential_field
	$(BIN)/rewardlang ablate epidemic/potential_field
	$(BIN)/rewardlang score epidemic/potential_field --ablations --policy greedy
	$(BIN)/rewardlang study epidemic/ablation --out results/ablation

test: lint
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict rewardlang env
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/.dev
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rewardlang needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[train]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@ .venv/.runtime
