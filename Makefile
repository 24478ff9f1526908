# With PYTHON=..., that interpreter is used as it is and nothing is installed.
ifeq ($(origin PYTHON),command line)
SETUP :=
else
PYTHON := .venv/bin/python
SETUP := .venv/.installed
endif

HARNESS := $(PYTHON) -m harness
include harness/workspace.mk

.PHONY: test lint images
eval submit board compare report serve doctor test lint images: $(SETUP)

help::
	@echo 'make test                            run the tests; those that need a GPU skip without one'
	@echo 'make lint                            run ruff, import-linter and mypy'
	@echo 'make images                          redraw docs/images/ from results/'
	@echo 'PYTHON=python3 uses that interpreter as it is, instead of making .venv'

# The tests start hundreds of processes, each of which would compile harness/ if it may not save bytecode.
# Many wait for a time limit or a page, so it takes three files at a time to keep two cores busy.
test:
	@$(PYTHON) -m compileall -q harness
	$(PYTHON) -m pytest --numprocesses=3 --dist=loadfile $(ARGS)

# The report's name for an image goes on to say which board it is of, and results/ has one for each task.
images:
	$(HARNESS) report
	for image in docs/images/*.svg; do cp report/$$(basename $$image .svg)-*.svg $$image || exit; done

# Tasks and submissions reuse module names, so mypy takes them a task, and a folder submission, at a time.
lint:
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -c 'from importlinter.cli import lint_imports_command as lint; lint()' --no-cache
	$(PYTHON) -m mypy harness reference benchmarks
	for task in tasks/*; do $(PYTHON) -m mypy $$task $$(find submissions/$${task#tasks/} -maxdepth 1 -name '*.py') || exit; done
	for rung in submissions/*/[!_]*/; do MYPYPATH=tasks/$$(basename $$(dirname $$rung)) $(PYTHON) -m mypy $$rung || exit; done
	MYPYPATH=harness/new_task/task $(PYTHON) -m mypy --no-namespace-packages harness/new_task/*/*.py

# pip would compile on one core. Like pip, this passes over files that are for another Python.
.venv/.installed: pyproject.toml
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kernel-harness needs python3 to be 3.11 or newer")'
	@echo 'Installing into .venv. The first time, torch is a download of several GB.' >&2
	@python3 -m venv .venv >&2
	@.venv/bin/python -m pip install --quiet --no-compile --editable '.[dev]' "$$(python3 -m harness.core.driver)" >&2
	@.venv/bin/python -m compileall -qq -j0 .venv/lib 2>/dev/null || true
	@touch $@
