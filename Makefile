PYTHON ?= python3
BIN := .venv/bin

# Python compiles the few modules that are imported sooner than pip compiles them all, provided
# that it may keep them.
PIP_INSTALL := pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
INSTALL := $(BIN)/$(PIP_INSTALL)
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest pytest integration integration-mjlab integration-jax lint format bench

# `exploit` exits 1 when it finds one.
demo: .venv/.runtime
	$(BIN)/rewardlang show gallery/pole_quits
	$(BIN)/rewardlang exploit gallery/pole_quits --steps 80000; test $$? = 1
	$(BIN)/rewardlang repair gallery/pole_quits --steps 80000 --out results/pole_repaired.reward
	$(BIN)/rewardlang check epidemic/potential_field
	$(BIN)/rewardlang show epidemic/potential_field
	$(BIN)/rewardlang ablate epidemic/potential_field
	$(BIN)/rewardlang score epidemic/potential_field --ablations --policy greedy
	$(BIN)/rewardlang study epidemic/short_ablation --out results/ablation

# Side by side, since mypy uses one core.
test: .venv/.dev
	$(MAKE) --no-print-directory -j2 lint pytest

pytest: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# Each `NAME>=FLOOR` in pyproject.toml at its floor, in an environment of its own. torch keeps its
# pin, since an older one downloads gigabytes.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | grep -v '"torch' | tr -d '"' | sed 's/>=/==/' \
		> .venv/lowest/floors.txt
	.venv/lowest/bin/pip install --quiet -c constraints.txt -c .venv/lowest/floors.txt -e '.[test]'
	.venv/lowest/bin/pytest -q -n 2

# Against real simulators. They pin what our other tests use, so each has an environment of its own.
integration: integration-mjlab integration-jax

integration-mjlab integration-jax: integration-%: .venv/%/.installed
	.venv/$*/bin/pytest -q tests/integration/$*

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
	$(INSTALL) -e '.[train]' pygame-ce
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	touch $@ .venv/.runtime

.venv/mjlab/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/$(PIP_INSTALL) torch
	$(@D)/bin/$(PIP_INSTALL) -e '.[mjlab]' pytest
	touch $@

.venv/jax/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/$(PIP_INSTALL) -e '.[jax]' playground gymnax 'minari[create,hdf5]' pytest
	touch $@
