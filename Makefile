# Each target makes the virtual environment that it needs, under .venvs/.
PYTHON ?= python3
VERSIONS ?= oldest keras-oldest middle keras-3.12 newest
FUZZ_SECONDS ?= 600

DEV := .venvs/dev/bin
CORE := .venvs/core/bin
PYTEST := -m pytest -q -n 2 --dist loadfile
SETUP := setup.cfg setup.py tf_fingerprint_ext.pth tf_fingerprint_ext.start _tf_fingerprint_start.py
PROTOC := .venvs/protoc/bin/python -m grpc_tools.protoc -Itf_fingerprint_ext/protos=protos

# Without bytecode, every import of TensorFlow is several times slower.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-fast test-jax demo lint generate check-generated test-ecosystem test-matrix \
	test-packages test-presets test-servers test-sweeps bazel-test bench fuzz

test: .venvs/dev/ready
	$(DEV)/python $(PYTEST) -m "not ecosystem and not sweep"

test-fast: .venvs/core/ready
	$(CORE)/python $(PYTEST) -m "not ecosystem and not sweep and not exhaustive" \
		$$($(PYTHON) scripts/select_tests.py fast)

demo: .venvs/dev/ready
	$(DEV)/python examples/demo.py

lint: .venvs/core/ready
	$(CORE)/ruff check .
	$(CORE)/ruff format --check .
	$(CORE)/mypy
	$(CORE)/lint-imports --no-cache

generate: .venvs/protoc/ready
	$(PROTOC) --python_out=. --pyi_out=. protos/*.proto
	$(PYTHON) scripts/bazel_targets.py > BUILD

check-generated: .venvs/protoc/ready
	rm -rf .build/protos && mkdir -p .build/protos
	$(PROTOC) --python_out=.build/protos --pyi_out=.build/protos protos/*.proto
	diff -r -x '__*' .build/protos/tf_fingerprint_ext/protos tf_fingerprint_ext/protos
	$(PYTHON) scripts/bazel_targets.py | diff - BUILD

test-ecosystem: .venvs/dev/ecosystem
	$(DEV)/python $(PYTEST) -m ecosystem

test-sweeps: .venvs/dev/ready
	$(DEV)/python $(PYTEST) -m sweep

test-presets: .venvs/hub/ready
	PYTHONPATH=.venvs/hub $(DEV)/python -m pytest -q tests/integration/test_preset_loads.py \
		tests/running/test_whole_models.py::test_a_preset_runs_with_its_head

test-jax: .venvs/jax/ready
	KERAS_BACKEND=jax .venvs/jax/bin/python -m pytest -q tests/without_tensorflow

test-servers:
	PYTHON=$(PYTHON) scripts/servers.sh

test-matrix:
	scripts/matrix.sh $(VERSIONS)

test-packages:
	PYTHON=$(PYTHON) scripts/packages.sh

bazel-test: .venvs/core/ready
	PATH="$(CURDIR)/$(CORE):$$PATH" scripts/bazel.sh test //...

bench: .venvs/dev/ecosystem
	$(DEV)/python -m benchmarks.run $(ROWS)

fuzz: .venvs/core/ready
	$(CORE)/pip install -q atheris
	$(CORE)/python -m fuzz.run $(FUZZ_SECONDS)

.venvs/dev/ready: $(SETUP) requirements/test.txt requirements/servers.txt
	$(PYTHON) -m venv .venvs/dev
	$(DEV)/pip install -q -e ".[tensorflow,litert,data,onnx]" tf-keras tf2onnx \
		-r requirements/test.txt -r requirements/servers.txt
	touch $@

.venvs/dev/ecosystem: .venvs/dev/ready requirements/ecosystem.txt
	$(DEV)/pip install -q -e ".[tensorflow]" -r requirements/ecosystem.txt
	touch $@

# KerasHub does not import on the newest Keras, so an older one goes in front of the path.
.venvs/hub/ready: .venvs/dev/ready
	$(DEV)/pip install -q --upgrade --no-deps --target .venvs/hub \
		"keras==3.15.*" "keras-hub==0.32.*" regex sentencepiece tokenizers
	touch $@

# Keras on JAX, and ONNX Runtime, where there is no TensorFlow.
.venvs/jax/ready: $(SETUP) requirements/test.txt
	$(PYTHON) -m venv .venvs/jax
	.venvs/jax/bin/pip install -q -e ".[data,onnx]" keras jax onnx orbax-checkpoint \
		-r requirements/test.txt
	touch $@

# Our dependencies without TensorFlow, and without the library, so that Bazel must supply it.
.venvs/core/ready: $(SETUP) requirements/test.txt requirements/lint.txt
	$(PYTHON) -m venv .venvs/core
	$(CORE)/pip install -q -e . -r requirements/test.txt -r requirements/lint.txt
	$(CORE)/pip uninstall -q -y tf_fingerprint_ext
	touch $@

# Code from this release imports on protobuf 4.25 to 7; code from later ones does not.
.venvs/protoc/ready:
	"$$(scripts/find_python.sh 3.11)" -m venv .venvs/protoc
	.venvs/protoc/bin/pip install -q grpcio-tools==1.62.3
	touch $@
