PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# A copy of the requirements that were last installed. Comparing contents ignores what git does to dates.
INSTALLED := $(VENV)/installed-requirements.txt
INSTALLED_JS := node_modules/installed-lock.json

.PHONY: run test lint lint-js format bench install install-js requirements

run: install
	@exec $(BIN)/python manage.py serve --local-model $(ARGS)

test: install
	$(BIN)/python -m pytest $(ARGS)

lint: install lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

lint-js: install-js
	node_modules/.bin/biome lint --error-on-warnings
	node_modules/.bin/tsc

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

install:
	@test -x $(BIN)/pip || { \
	  $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one with: make PYTHON=python3.12")' \
	  && $(PYTHON) -m venv $(VENV); }
	@cmp -s requirements.txt $(INSTALLED) || { \
	  echo "Installing the requirements into $(VENV). This takes a minute, once." \
	  && $(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt \
	  && cp requirements.txt $(INSTALLED); }

# Only the checks of the browser code need Node.js. Running and testing do not.
install-js:
	@command -v npm >/dev/null || { echo "Checking the browser code needs Node.js 18 or later, with npm."; exit 1; }
	@cmp -s package-lock.json $(INSTALLED_JS) || { npm ci --loglevel error && cp package-lock.json $(INSTALLED_JS); }

# Pins pyproject.toml's ranges for every platform. Present pins stay, unless ARGS=--upgrade.
requirements:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
	  --custom-compile-command "make requirements" --quiet --output-file requirements.txt $(ARGS)
