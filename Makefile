PYTHON ?= python3
BIN := .venv/bin
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# pip compiles nothing here, so Python must keep its bytecode, or each process compiles torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint wheels bench ablations finder model

ENGINE := .venv/engine

demo: $(ENGINE)
	$(BIN)/python examples/demo.py

test: lint
	$(ONE_THREAD) $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: $(ENGINE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Writes a wheel for each platform to dist/.
wheels: .venv/installed
	$(BIN)/python nforest/native/build.py --wheels

# MODELS names further 68-point runs to put beside the shipped model.
bench: $(ENGINE) .venv-mediapipe/installed
	$(ONE_THREAD) $(BIN)/python benchmarks/whole_job.py --mediapipe .venv-mediapipe/bin/python
	$(ONE_THREAD) $(BIN)/python benchmarks/speed.py --mediapipe .venv-mediapipe/bin/python $(MODELS)
	$(ONE_THREAD) $(BIN)/python benchmarks/native.py
	$(ONE_THREAD) $(BIN)/python benchmarks/exports.py

# Trains every ablation of both papers with three seeds, and writes tables in runs/ablations.
ablations: $(ENGINE)
	$(ONE_THREAD) $(BIN)/python benchmarks/ablations.py runs/ablations

# Labels FairFace with MediaPipe, and trains the shipped face finder further, into runs/finder.
CLIP_ART ?= /usr/share/openclipart/png
finder: $(ENGINE) .venv-mediapipe/installed
	$(BIN)/python benchmarks/face_finder.py .venv-mediapipe/bin/python "$(CLIP_ART)" runs/finder

# Labels the photos, and trains the shipped model NAME again, into runs/faces.
model: $(ENGINE) .venv-mediapipe/installed
	$(BIN)/python benchmarks/face_models.py "$(NAME)" .venv-mediapipe/bin/python runs/faces

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps qpth  # which [ccl] leaves out from Python 3.13
	touch $(ENGINE) $@

# An install builds the engine. This builds it again after a change.
$(ENGINE): $(wildcard nforest/csrc/*.* nforest/csrc/*/*.h) nforest/native/build.py | .venv/installed
	$(BIN)/python nforest/native/build.py
	touch $@

.venv-mediapipe/installed:
	$(PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/python -m pip install --quiet mediapipe==0.10.14 tqdm
	touch $@
