# Every target does its own set-up. It needs Python 3.11 or later and a C compiler.
PYTHON ?= python3
VENV ?= .venv
# Arguments for pytest or the benchmarks, as in `make test ARGS="-k binning"`.
ARGS ?=

# Test files run side by side. Most tests use several threads, so a few processes are enough.
# They keep their order, so that the slow cluster tests start first.
PROCESSES ?= --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# pip compiles no bytecode here, so each module is cached when it is first imported. Without that cache,
# every process that a test starts would spend seconds on compiling pandas and scikit-learn.
unexport PYTHONDONTWRITEBYTECODE

BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
KERNELS := $(wildcard $(foreach folder,* */*,$(addprefix gbdt_hist/_core/$(folder).,pyx pxd h)))
BUILT := $(VENV)/.built

.PHONY: demo test lint docs bench clean test-checked test-sanitized test-races test-install test-lowest
.PHONY: test-windows test-arm test-macos build-checked build-sanitized build-races
.NOTPARALLEL:
.DELETE_ON_ERROR:

demo: $(VENV)/.extra-demo $(BUILT)
	$(BIN)/python -m benchmarks.demo

test: $(VENV)/.extra-test $(BUILT)
	$(BIN)/python -m pytest $(PROCESSES) $(ARGS)

lint: $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint $(filter-out %.h,$(KERNELS)) benchmarks/*.pyx tests/core/*.pyx
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Pages depend on the code that they run and describe, so the site is built from nothing.
docs: $(VENV)/.extra-docs $(BUILT)
	rm -rf build/docs docs/generated
	$(BIN)/python -m sphinx build --quiet --fail-on-warning --jobs auto docs build/docs
	@echo "Open build/docs/index.html"

# One alone: `make bench BENCHMARKS=fit ARGS="--only flights"`.
BENCHMARKS ?= fit shapes growth scaling sparse techniques tasks settings classes learners watching derived predict losses explain inspection saving streaming scripts cluster cluster_counts accuracy
bench: $(VENV)/.extra-bench $(BUILT)
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(ARGS); done

build-checked: BUILD_ENV = GBDT_HIST_BOUNDSCHECK=1

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
build-sanitized: BUILD_ENV = CFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)"
# Python is not instrumented, so ASan is preloaded, with the C++ runtime whose exceptions it
# intercepts. Leaks are not reported because the interpreter keeps memory until it exits.
test-sanitized: TEST_ENV = PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$(shell $(CC) -print-file-name=libasan.so) $(shell $(CC) -print-file-name=libstdc++.so.6)"

# ThreadSanitizer follows the order that the atomics promise, so it judges for Arm's weaker order too.
build-races: BUILD_ENV = CFLAGS=-fsanitize=thread LDFLAGS=-fsanitize=thread
test-races: TEST_ENV = TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1" \
	OPENBLAS_NUM_THREADS=1 LD_PRELOAD="$(shell $(CC) -print-file-name=libtsan.so)"
test-sanitized test-races: PROCESSES =
test-races: ARGS = tests/core/test_threads.py tests/estimators/test_tasks.py -k thread

LIB = $(abspath build/$*/lib)
build-checked build-sanitized build-races: build-%: $(VENV)/.build-tools
	$(BUILD_ENV) $(BIN)/python setup.py --quiet build --build-base build/$* --build-lib "$(LIB)"

# PYTHONSAFEPATH and --import-mode keep the in-place build from shadowing this one.
# --capture=sys lets the report through when a sanitizer ends the process.
test-checked test-sanitized test-races: RUN = PYTHONSAFEPATH=1 PYTHONPATH="$(LIB):$(CURDIR)" $(TEST_ENV) $(BIN)/python
test-checked test-sanitized test-races: test-%: $(VENV)/.extra-test build-%
	$(RUN) -c "import gbdt_hist; assert gbdt_hist.__file__.startswith('$(LIB)')"
	$(RUN) -m pytest --import-mode=append --capture=sys $(PROCESSES) $(ARGS)

# Installs the sdist, a wheel built from it, and the last commit, each in a new environment.
# Those lie outside the checkout, whose files could hide one that a distribution lacks.
NEW = $(eval NEW := $(shell mktemp -d))$(NEW)
TRY = cd "$(NEW)" && $(PYTHON) -m venv --clear user && user/bin/pip install --quiet $(1) \
	&& user/bin/python -I "$(CURDIR)/tests/smoke.py"
test-install:
	$(PYTHON) -m venv "$(NEW)/tools" && "$(NEW)/tools/bin/pip" install --quiet build
	"$(NEW)/tools/bin/python" -m build --outdir "$(NEW)" > "$(NEW)/build.log"
	$(call TRY,*.whl)
	$(call TRY,*.tar.gz)
	$(call TRY,"git+file://$(CURDIR)")
	rm -r "$(NEW)"

# Tests the last commit with every lower bound of pyproject.toml turned into a pin.
test-lowest:
	rm -rf build/$@
	git clone --quiet . build/$@
	sed -E 's/([^"])>=/\1==/g' pyproject.toml > build/$@/pyproject.toml
	$(MAKE) -C build/$@ test VENV=.venv ARGS='$(ARGS)'

# These need Debian or Ubuntu on x86-64 and micromamba, and install what else they need.
test-windows: REQUIRED = $(abspath $(VENV))/.extra-test
test-windows test-arm test-macos: test-%: $(VENV)/.extra-test $(VENV)/.extra-cross $(BUILT)
	PATH="$(BIN):$$PATH" platforms/$*.sh $(REQUIRED) $(ARGS)

clean:
	rm -rf build docs/generated *.egg-info gbdt_hist/_core/*.c $(BUILT)
	find gbdt_hist -name '*.so' -delete

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# Installing `.[extra]` would compile the package again for each extra, so list its needs instead.
CONFIG = import sys, tomllib; config = tomllib.load(open("pyproject.toml", "rb"))
REQUIREMENTS = $(CONFIG); project = config["project"]; \
	extra = [each for name in sys.argv[1:] for each in project["optional-dependencies"][name]]; \
	print(*config["build-system"]["requires"], *project["dependencies"], *extra, sep="\n")

$(VENV)/.extra-test: WITH = dask docs mlflow mpi onnx plot
$(VENV)/.extra-docs: WITH = dask mlflow shap
$(VENV)/.extra-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -c '$(REQUIREMENTS)' $* $(WITH) > $@
	$(PIP) --requirement $@

$(VENV)/.build-tools: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -c '$(CONFIG); print(*config["build-system"]["requires"], sep="\n")' > $@
	$(PIP) --requirement $@

$(BUILT): $(KERNELS) setup.py pyproject.toml
	$(PIP) --no-build-isolation --no-deps --editable .
	touch $@
