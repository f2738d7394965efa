# The version in .python-version where the machine has it, and else its own. Outside this folder, pyenv does not insist.
WHERE := -c 'import sys; print(sys.executable)'
ifndef PYTHON
PYTHON := $(shell python$(file <.python-version) $(WHERE) 2>/dev/null || (cd / && python3 $(WHERE)))
endif
VERSION := $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')
BIN := .venv/bin
IMAGE := build/image
FOR_THE_RIG := --only-binary :all: --python-version 3.13 $(foreach glibc,2014 _2_27 _2_28,--platform manylinux$(glibc)_aarch64)

.PHONY: install demo test test-slow fault-test lint wheel image image-test bench clean

install: .venv/installed

.venv/python-$(VERSION):
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/runnable: .venv/python-$(VERSION) pyproject.toml
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed: .venv/runnable
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/runnable
	$(BIN)/occam demo $(ARGS)

test: install
	$(BIN)/pytest -n2 --dist worksteal -m 'not slow' $(ARGS)

# The rest: a browser, virtual machines, network namespaces, a cluster, and the public data.
test-slow: install
	$(BIN)/pytest -n2 --dist worksteal -m slow $(ARGS)

# The long form of a test that `make test-slow` runs briefly.
fault-test: install
	OCCAM_FAULT_RESULTS=20000 $(BIN)/pytest -s tests/test_isolated.py -k faults

# mypy and import-linter cannot follow the package-dir mapping, so they read a tree of links laid out as the wheel is.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typing
	mkdir -p build/typing
	cp -rs "$(CURDIR)/occam" build/typing/
	cp -rs "$(CURDIR)/device" "$(CURDIR)/host" "$(CURDIR)/shared" build/typing/occam/
	cd build/typing && for system in linux darwin win32; do \
	  ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache/$$system --platform $$system -p occam || exit; \
	done
	cd build/typing && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

wheel: install
	rm -rf dist/*.whl
	$(BIN)/python -m build

$(IMAGE)/base.tar: deploy/image/base.sh
	mkdir -p $(IMAGE)
	deploy/image/emulated.sh deploy/image/base.sh $@

# Both need root, and the packages that docs/deploy.md lists.
image: wheel $(IMAGE)/base.tar
	rm -rf $(IMAGE)/wheels
	$(BIN)/python -m pip download --quiet $(FOR_THE_RIG) --dest $(IMAGE)/wheels "$$(echo dist/*.whl)[rig]"
	deploy/image/emulated.sh deploy/image/assemble.sh $(IMAGE)
	xz -T0 -3 --stdout $(IMAGE)/occam.img >dist/occam.img.xz
	cd dist && sha256sum occam.img.xz >occam.img.xz.sha256

image-test: install
	$(BIN)/python -m pip download --quiet $(FOR_THE_RIG) --dest $(IMAGE)/test-wheels pytest
	$(BIN)/pytest --verbose --durations=0 deploy/image/test_image.py $(ARGS)

bench: install
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	test -d build/contrib || $(BIN)/python -m pip install --quiet --no-deps --target build/contrib 'opencv-contrib-python-headless<5'
	$(BIN)/python benchmarks/run.py $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache
