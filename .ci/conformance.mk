# Runs on cases and models recorded from other frameworks, longest first. `.ci/run` calls this.
CASES := ../shared
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export NODE_PATH := $(CURDIR)/build/web/node_modules
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
unexport PYTHONDONTWRITEBYTECODE
MODES := forward,rule,onnx,vjp,jvp,vmap
RUNS := opinfo opcases opcases-extended models models-extended portable runtime faults mindspore

.PHONY: all $(RUNS)
all: $(RUNS)

opinfo:
	python $(CASES)/check_opinfo.py check $(CASES)/opinfo

opcases opcases-extended:
	python $(CASES)/check_opcases.py $(MODES) $(CASES)/$@

models:
	python $(CASES)/check_models.py run,lower,grad $(CASES)/models

models-extended:
	python $(CASES)/check_models.py run,grad $(CASES)/$@/onnx
	python $(CASES)/check_models.py run,lower,grad $(CASES)/$@/mindir
	python $(CASES)/check_models.py run,lower $(CASES)/$@/mindir-forward

# OpenVINO's one further dependency only reports usage.
portable:
	pip install -q --no-deps openvino
	npm install --silent --ignore-scripts --no-audit --prefix build/web onnxruntime-web
	python $(CASES)/check_portable.py web,openvino $(CASES)/models/onnx

runtime:
	python $(CASES)/check_runtime.py $(CASES)/opcases $(CASES)/opcases-extended

faults:
	python -m pytest -q -p no:cacheprovider $(CASES)/faults

mindspore:
	python $(CASES)/check_opcases.py mindspore $(CASES)/opcases \
		--rules "$$(python tools/fetch_mindspore_rules.py)"
	irc export --defs "$$(python tools/fetch_mindspore_rules.py --sources)" --out build/mindspore
	python $(CASES)/check_opcases.py mindspore $(CASES)/opcases --rules build/mindspore \
		| awk -F '[ /]' '{ print } END { exit !($$2 >= 0.95 * $$3 && $$3 > 0) }'
