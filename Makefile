# Every target installs what it needs, on Debian or Raspberry Pi OS.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TEST_PACKAGES := git mosquitto openssl gcc libc6-dev gcc-avr avr-libc arduino-core-avr simavr libsimavr-dev libelf-dev chromium firefox-esr gnuplot-nox systemd strace ser2net dbus-daemon tmux
TEST_JOBS ?= 4
# Debian has no ntfy server. Without micromamba, the test that needs one is skipped.
NTFY_HOME := build/ntfy

.PHONY: demo test lint firmware bench clean

demo: $(VENV)/.demo
	$(BIN)/edgemon-hil demo $(DEMO)

test: $(VENV)/.dev
	.ci/debian-packages $(TEST_PACKAGES)
	if command -v micromamba >/dev/null && [ ! -x $(NTFY_HOME)/bin/ntfy ]; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(NTFY_HOME) --channel conda-forge ntfy || \
		echo 'There is no ntfy server, so its test is skipped.' >&2; fi
	PATH="$$PATH:$(CURDIR)/$(NTFY_HOME)/bin" OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n $(TEST_JOBS) --dist worksteal $(TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

firmware:
	.ci/debian-packages gcc-avr avr-libc
	$(MAKE) -C firmware_bridge/firmware BUILD=$(CURDIR)/build/firmware

bench: $(VENV)/.dev
	.ci/debian-packages mosquitto
	$(BIN)/python -m benchmarks.filter
	$(BIN)/python -m benchmarks.pipeline

clean:
	rm -rf $(VENV) build dist

$(BIN)/pip:
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/debian-packages python3-venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[hil,web,notify]'
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.demo
