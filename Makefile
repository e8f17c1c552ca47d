VENV := .venv
CONSTRAINTS := constraints.txt
BIN := $(VENV)/bin
UV := $(BIN)/uv --system-certs
UV_INSTALL := $(UV) pip install --python $(VENV) --constraints $(CONSTRAINTS)
SOURCES := $(shell find ctx_perception cmake config launch msg requirements srv -type f -not -name '*.pyc') \
	CMakeLists.txt package.xml pyproject.toml setup.py $(filter-out /dev/null,$(CONSTRAINTS))

# The virtual environment brings its own ROS, so one that is sourced in this shell must not leak in.
unexport PYTHONPATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
# uv compiles no bytecode, so without a cache each process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-unit lint benchmark constraints test-latest

install: $(VENV)/installed

# --clear replaces an environment that another Python version made.
$(VENV)/created: .python-version
	python=$$(sh tools/find_python.sh '$(PYTHON)') && "$$python" -m venv --clear $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) uv
	touch $@

$(VENV)/installed: $(VENV)/created $(SOURCES)
	rm -rf build/lib.* build/bdist.*
	$(UV_INSTALL) --build-constraints $(CONSTRAINTS) --reinstall-package ctx_perception '.[ros,test]'
	@# The ROS wheels bring lark-parser, an old lark that installs over the new one.
	$(UV_INSTALL) --quiet --reinstall-package lark lark
	@# Checks the install, and caches the bytecode that a start needs. Compiling every module takes 45 s.
	$(BIN)/python -I -c 'import ctx_perception.cli.commands.run, ctx_perception.cli.commands.transcribe'
	touch $@

demo: install
	$(BIN)/ctx-perception demo --out demo_output

# Two workers, each taking whole files. Idle OpenMP threads must not spin on the other worker's core.
test: install
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-unit: install
	$(BIN)/python -m pytest test/unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m benchmarks $(DATA)

# Pins the newest releases that each Python version can install.
constraints: $(VENV)/created
	$(UV) pip compile --quiet --upgrade --universal --python $(VENV) --python-version 3.10 --no-annotate \
		--custom-compile-command 'make constraints' --constraints requirements/robot_limits.txt \
		--extra ros --extra test pyproject.toml requirements.txt --output-file constraints.txt

# Lint and tests on the newest releases, in a new environment.
test-latest:
	rm -rf .venv-latest
	$(MAKE) lint test VENV=.venv-latest CONSTRAINTS=/dev/null
