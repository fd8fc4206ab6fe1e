"""The half of `tools/interop_rules.py` that runs in MindSpore 2.0.0, where irc is absent.

python mindspore_gradients.py CASES.json RESULTS_FOLDER [FOLDER_OF_RULE_FILES]

For each operator it writes NAME.json: the error of each case, up to the first that gives gradients.
"""

import importlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

SECONDS_FOR_AN_OPERATOR = 120
UPDATES_A_WEIGHT = ("Assign", "Scatter")


def decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "data" in value:
        return ms.Tensor(np.array(value["data"], value["dtype"]).reshape(value["shape"]))
    if "dtype" in value:
        return ms.pytype_to_dtype(np.dtype(value["dtype"]).type)
    return (list if "list" in value else tuple)(map(decoded, *value.values()))


def leaves(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def cotangent(y: Any) -> Any:
    if isinstance(y, (tuple, list)):
        return tuple(map(cotangent, y))
    values = np.cos(np.arange(y.size)).reshape(y.shape)
    return ms.Tensor(values.astype(ms.dtype_to_nptype(y.dtype)))


class Applied(ms.nn.Cell):
    """The tensors are its inputs. `layout` says where they stand among the operator's."""

    def __init__(self, op: Any, inputs: list[Any]) -> None:
        super().__init__()
        self.tensors: list[Any] = []
        self.op, layout = op, []
        for value in inputs:
            parts = [x for x in leaves(value) if isinstance(x, ms.Tensor)]
            kind = "constant" if not parts else "one" if parts[0] is value else "several"
            start, self.tensors = len(self.tensors), self.tensors + parts
            layout.append((kind, start, len(self.tensors), None if parts else value))
        self.layout = tuple(layout)
        self.nothing: Any = ()  # graph mode takes no annotation on a local

    def construct(self, *tensors: Any) -> Any:
        inputs = self.nothing
        for kind, start, stop, constant in self.layout:
            if kind == "one":
                inputs += (tensors[start],)
            elif kind == "several":
                inputs += (tensors[start:stop],)
            else:
                inputs += (constant,)
        return self.op(*inputs)


class Updating(ms.nn.Cell):
    """An operator whose first input must be a weight."""

    def __init__(self, op: Any, inputs: list[Any]) -> None:
        super().__init__()
        self.op, self.weight, self.tensors = op, ms.Parameter(inputs[0], "weight"), inputs[1:]

    def construct(self, *tensors: Any) -> Any:
        return self.op(self.weight, *tensors)


class Structural(Updating):
    """A program that has Load and TupleGetItem, which have rules but no class."""

    def construct(self, *tensors: Any) -> Any:
        first, second = ms.ops.split(self.weight * tensors[0], 1)
        return first * ms.ops.tanh(second)


def network(path: str, case: dict[str, Any]) -> Any:
    inputs = [decoded(value) for value in case["inputs"]]
    if not path:
        return Structural(None, inputs)
    module, _, name = path.rpartition(".")
    attributes = {key: decoded(value) for key, value in case["attributes"].items()}
    op = getattr(importlib.import_module(module), name)(**attributes)
    return (Updating if name.startswith(UPDATES_A_WEIGHT) and name != "ScatterNd" else Applied)(
        op, inputs
    )


def gradients(path: str, case: dict[str, Any]) -> Any:
    try:
        net = network(path, case)
        weights = ms.ParameterTuple(net.trainable_params())
        derivative = ms.ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)
        found = derivative(net, weights)(*net.tensors, cotangent(net(*net.tensors)))
        tensors = [leaf for leaf in leaves(found) if isinstance(leaf, ms.Tensor)]
        return [tensor.asnumpy().astype(float).ravel().tolist() for tensor in tensors]
    except Exception as error:
        return " ".join(str(error).split())[:400]


def use_rule_files(folder: str, scratch: str) -> None:
    """MindSpore looks beside `ops/_grad`, so this moves that, and leaves the installation alone."""
    sources = importlib.import_module("mindspore.ops._grad")
    for name in ("_grad", "_grad_experimental"):
        shutil.copytree(Path(str(sources.__file__)).parents[1] / name, Path(scratch, name))
    Path(scratch, "bprop_mindir").symlink_to(folder)
    sources.__file__ = str(Path(scratch, "_grad", "__init__.py"))


def forget_python_rule(name: str) -> None:
    """MindSpore falls back on it in silence, which would hide a file that it does not take."""
    base = importlib.import_module("mindspore.ops._grad.grad_base")
    for registry in (base.bprop_getters, base.bprops):
        rule = registry.pop(name, None)
        for key in [key for key in registry if isinstance(key, int) and registry[key] is rule]:
            del registry[key]


def main(cases: str, results: str, rules: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if rules:
            use_rule_files(rules, scratch)
        for name, entry in json.loads(Path(cases).read_text()).items():
            if os.fork() == 0:  # some of MindSpore's kernels crash the process
                signal.alarm(SECONDS_FOR_AN_OPERATOR)
                ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
                if rules:
                    forget_python_rule(name)
                found = []
                for case in entry["cases"]:
                    found.append(gradients(entry["class"], case))
                    if isinstance(found[-1], list):
                        break
                Path(results, f"{name}.json").write_text(json.dumps(found))
                os._exit(0)
            os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
