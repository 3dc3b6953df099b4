PYTHON ?= python3
# The release that the tests are run on. `make run TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: run test check browser

run: .venv/.run
	$(BIN)/streamlit run app.py

test: check browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

check: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

browser: .venv/.test
	$(BIN)/python -m tests.install_browser

.venv/.run: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable .
	touch $@

.venv/.test: .venv/.run
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
