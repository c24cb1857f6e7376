PYTHON ?= python3
BIN := .venv/bin
# Not named CONDA, which GitHub's runners set to a folder.
CONDA_TOOL ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
HIP_SOURCES = $(shell git ls-files '*.hip' '*.cu' '*.hpp' '*.cpp' '*.c' '*.h')

define from-conda-forge
@test -n "$(CONDA_TOOL)" || { echo "installing $(2) needs micromamba, mamba or conda"; exit 2; }
$(CONDA_TOOL) create --yes --quiet --prefix "$(CURDIR)/$(1)" --override-channels \
	--channel conda-forge $(2)
endef

.PHONY: run test lint format docs rocm toolchain actionlint axe

run: .venv/installed
	$(BIN)/hipclaim run $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(HIP_SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(HIP_SOURCES)

# Rewrites the command reference from the commands' help.
docs: .venv/installed
	$(BIN)/python docs/command_reference.py

# AMD's compiler, which needs no GPU.
rocm: .rocm/lib/libhiprtc.so

.rocm/lib/libhiprtc.so:
	$(call from-conda-forge,.rocm,hip-runtime-amd=6.3.3)

# What whole HIP programs are built with. It goes to the user's data folder, or $HIPCLAIM_TOOLCHAIN.
toolchain: .venv/installed
	$(BIN)/hipclaim setup

# The tests check the workflows with it.
actionlint: .tools/bin/actionlint

.tools/bin/actionlint:
	$(call from-conda-forge,.tools,actionlint=1.7.12)

# The tests check the HTML page's accessibility with it.
axe: .axe/node_modules/axe-core/axe.min.js

.axe/node_modules/axe-core/axe.min.js:
	npm install --prefix .axe --no-save --no-audit --no-fund --ignore-scripts axe-core@4.14.1

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
