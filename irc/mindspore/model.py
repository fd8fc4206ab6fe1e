"""A MindIR model as a Program, and a staged program as a MindIR file."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from irc import core
from irc.core import Tensor
from irc.core.scope import trace
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray
from irc.dims import Dim
from irc.errors import Error, FormatError, UnsupportedError, advice, prefixed
from irc.eval import tables
from irc.eval.interpreter import Interpreter
from irc.ir.nodes import ArrayType, Builtin, Const, Host, Module, Node, Prim, Token
from irc.ir.scopes import Scopes, uses
from irc.mindir import reader, writer
from irc.mindspore import builtins, dialect
from irc.mindspore.in_place import make_pure
from irc.mindspore.replace_weights import replace_weights
from irc.mindspore.weights import classify, expose_updates, set_training
from irc.passes.recursion import recover_loops
from irc.runtime.model import NEW, Model, Tap
from irc.support import tree
from irc.support.files import StrPath

_EXPORT_DROPS = (
    "MindSpore's export drops stop_gradient and a Cell's own bprop. If the network has either, "
    "this gradient differs from MindSpore's; --stop cuts it at named tensors"
)
_MOST_NAMED = 3  # nodes listed for each unsupported operator


def is_typed(module: Module) -> bool:
    return all(param.type is not None for param in module.entry.params)


def _arrays(name: str, declared: Any) -> Iterator[tuple[str, ArrayType]]:
    if isinstance(declared, ArrayType):
        yield name, declared
    elif isinstance(declared, tuple):
        for k, item in enumerate(declared):
            yield from _arrays(f"{name}.{k}", item)


def _is_output(value: Any) -> bool:
    return core.is_array(value) or isinstance(value, Dim)


class MindirModel(Model):
    suffix = ".mindir"

    def __init__(self, module: Module, name: str) -> None:
        self.name, self._module = name, module
        self.data_files = module.data_files
        self._is_ours = "interface" in module.metadata
        self.gradient_caveat = _EXPORT_DROPS if module.producer == "MindSpore" else ""
        with prefixed(name):
            declared = [pair for p in module.entry.params for pair in _arrays(p.name, p.type)]
            self.inputs = {key: Spec(t.dtype, t.shape or ()) for key, t in declared}
            self.any_rank = frozenset(key for key, t in declared if t.shape is None)
            self.weights = {weight.name: weight.value for weight in module.weights}
            if len(self.inputs) + len(self.weights) < len(declared) + len(module.weights):
                raise FormatError("two of its inputs, or two of its weights, have one name")
            for key, value in self.weights.items():
                with prefixed(f"weight {key!r}"):
                    core.dtype_of(value)
            self.trainable, self.fixed = classify(module)
            self.running = {} if self._is_ours else expose_updates(module.entry)
            self._updated = [] if self._is_ours else self._return_new_weights(module)
            scopes, self._builtins = Scopes(module.entry), builtins.functions()
            if self._is_ours:
                self._read_interface(module.metadata["interface"])
            self._resolve_operators(scopes)
            recover_loops(module.entry)
        self._interpreter = Interpreter(module, name, self._builtins)

    def _return_new_weights(self, module: Module) -> list[str]:
        """Make a training step return its new weights after its own results, and name them."""
        entry = module.entry
        new = {weight.name: value for weight, value in make_pure(entry).items()}
        if not new:
            return []
        named = {node.name: node for node in entry.nodes}
        new |= {name: named[moved] for name, moved in self.running.items()}
        names = [name for name in self.weights if name in new]
        entry.output = entry.apply(Builtin("MakeTuple"), entry.output, *map(new.get, names))
        return names

    def _read_interface(self, text: str) -> None:
        try:
            interface = json.loads(text)
            pairs = zip(self.inputs.items(), interface["shapes"], strict=True)
            self.inputs = {key: Spec(spec.dtype, shape) for (key, spec), shape in pairs}
            self.output_names = list(map(str, interface["outputs"]))
            if interface["trainable"] is not None:
                self.trainable = [key for key in interface["trainable"] if key in self.weights]
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise FormatError("the description of its inputs and outputs is damaged") from error

    def _resolve_operators(self, scopes: Scopes) -> None:
        """Give each operator its meaning, or list all that have none."""
        resolve = functools.cache(self._resolved)
        unsupported: dict[str, list[str]] = {}
        for node in (node for graph in scopes.graphs for node in scopes.schedule(graph)):
            try:
                node.callee, *args = map(resolve, node.operands)
                node.args = tuple(args)
            except Error as error:
                unsupported.setdefault(str(error), []).append(node.name)
        if unsupported:
            lines = (
                f"\n  {reason}, at {', '.join(names[:_MOST_NAMED])}"
                + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")
                for reason, names in sorted(unsupported.items())
            )
            raise UnsupportedError(f"it uses operators that irc does not support:{''.join(lines)}")

    def _resolved(self, node: Node) -> Node:
        value = node.value if isinstance(node, Const) else None
        if isinstance(value, Prim):
            is_exact = self._is_ours and "portable" not in self._module.metadata
            return Const(Host((tables.instance if is_exact else dialect.meaning)(value)))
        if isinstance(value, Builtin) and value.name not in self._builtins:
            tables.builtin(value.name)
        return node

    @functools.cached_property
    def output_names(self) -> list[str]:  # type: ignore[override]
        """MindSpore's outputs have no names, and only evaluating tells how many there are."""
        if self.any_rank:
            name = min(self.any_rank)
            hint = advice("give it with", "--input", "an irc.Spec")
            raise UnsupportedError(f"{self.name}: the rank of {name!r} is unknown{hint}")

        def outputs(*values: Tensor) -> list[Tensor]:
            inputs = dict(zip(self.inputs, values, strict=False))
            return self.apply(inputs, dict(zip(self.weights, values[len(inputs) :], strict=True)))

        named: dict[str, Dim] = {}
        types = [spec.to_type(named) for spec in self.inputs.values()]
        graph, _ = trace(outputs, [*types, *self.weights.values()])
        own = [f"output_{k}" for k in range(len(graph.outputs) - len(self._updated))]
        return own + [name + NEW for name in self._updated]

    def _result(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> Any:
        values = (inputs[name] for name in self.inputs)
        args = tree.map_leaves(
            lambda declared: next(values) if isinstance(declared, ArrayType) else declared,
            [param.type for param in self._module.entry.params],
        )
        result = self._interpreter.call(*args, weights=weights, tap=tap)
        if self._is_ours:
            return result
        return tree.map_leaves(_as_tensor, result)

    def apply(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> list[Tensor]:
        leaves = tree.leaves(self._result(inputs, weights, tap))
        return [core.asarray(leaf) for leaf in leaves if _is_output(leaf)]

    def in_train_mode(self) -> Model | None:
        """MindSpore leaves Dropout out of an export for inference, and keeps one for training."""
        if self._is_ours:
            return super().in_train_mode()
        module = reader.read(self.name)  # this model's own no longer has its operators' names
        return MindirModel(module, self.name) if set_training(module.entry) else None

    def replace_weights(
        self, new: Mapping[str, NDArray], output: StrPath, outputs: Mapping[str, Spec] | None = None
    ) -> None:
        replace_weights(Path(self.name), new, output)


def _as_tensor(leaf: Any) -> Any:
    if isinstance(leaf, Token):
        return None
    return core.cast(leaf, core.dtype_of(leaf)) if core.is_numeric(leaf) else leaf


def write_mindir(
    program: Staged, path: StrPath, portable: bool, trainable: Sequence[str] | None
) -> list[str]:
    """Write a file, and list the functions in it that MindSpore lacks, if it is to be portable."""
    from irc.mindspore.builder import build_module
    from irc.mindspore.portable import translate
    from irc.transforms.optimize import optimize

    graph = optimize(program.graph) if portable else program.graph
    module = build_module(program, graph, translate if portable else None, trainable)
    if portable:
        module.metadata["portable"] = "yes"
    writer.write(module, path)
    nodes = (node for graph in Scopes(module.entry).graphs for node in uses(graph))
    names = {n.value.name for n in nodes if isinstance(n, Const) and isinstance(n.value, Builtin)}
    return sorted(name for name in names if "." in name) if portable else []
