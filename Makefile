PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint wheel bench clean

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/occam demo $(ARGS)

test: install
	$(BIN)/pytest $(ARGS)

# mypy cannot follow the package-dir mapping, so it reads a tree of links laid out as the wheel is.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typing
	mkdir -p build/typing
	cp -rs "$(CURDIR)/occam" build/typing/
	cp -rs "$(CURDIR)/device" "$(CURDIR)/host" "$(CURDIR)/shared" build/typing/occam/
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p occam

wheel: install
	$(BIN)/python -m build

bench: install
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/run.py $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache
