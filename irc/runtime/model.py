"""A model: a program with declared inputs, named weights and named outputs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, UnsupportedError, did_you_mean, prefixed
from irc.runtime.captured_weights import as_tensor
from irc.runtime.program import Program
from irc.support import tree
from irc.support.files import StrPath

NEW = "_new"  # a step's output NAME_new is the next step's input NAME
Tap = Callable[[str, Tensor], Tensor]


class QuantizedMatrix(Protocol):
    shape: tuple[int, int]  # (inputs, outputs)
    products: list[tuple[str, str]]  # the names of each one's float input and result

    def plus(self, change: NDArray) -> tuple[dict[str, NDArray], NDArray]:
        """The stored tensors with a change added, and the change that they really hold."""


class Model(Program, ABC):
    """Call it with inputs by position or name; a keyword may also replace a weight.

    One output comes back as an array, and several as a tuple.
    """

    inputs: dict[str, Spec]
    weights: dict[str, NDArray]
    output_names: Sequence[str]
    trainable: Sequence[str]  # the default targets of a gradient, in order
    any_rank: frozenset[str] = frozenset()  # inputs whose Spec gives only a dtype
    constants: Mapping[str, NDArray] = {}  # stored floats that `apply` also takes among `weights`
    fixed: Mapping[str, str] = {}  # the kind of each stored float that is not trainable
    running: Mapping[str, str] = {}  # for a running statistic, the tap's name of its next value
    possibly_merged: Sequence[str] = ()  # weights that may each stand for several of the source's
    split_parameters: Mapping[str, Sequence[str]] = {}  # a source's weight that became several
    optional_inputs: Mapping[str, Spec] = {}  # inputs that have a default; `apply` takes them too
    readers: Mapping[str, Sequence[str]] = {}  # the names of the nodes that read each weight
    metadata: Mapping[str, str] = {}
    gradient_caveat: str = ""  # why its gradient may differ from that in its source framework
    data_files: Sequence[Path] = ()  # the external data that was read
    suffix: str | None = None  # of its format, if it is a file that `replace_weights` can copy

    @abstractmethod
    def apply(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> list[Tensor]:
        """The outputs, given every input and weight. `tap` may replace each named inner tensor."""

    def as_staged(self) -> Staged | None:
        """The typed graph, of a model that is one already."""
        return None

    def requiring(self, names: Collection[str]) -> "Model":
        """The model in which those of its optional inputs have no default, and come last."""
        chosen = {name: spec for name, spec in self.optional_inputs.items() if name in names}
        model = copy.copy(self)
        model.inputs = self.inputs | chosen
        model.weights = {name: x for name, x in self.weights.items() if name not in chosen}
        model.trainable = [name for name in self.trainable if name not in chosen]
        model.optional_inputs = {k: v for k, v in self.optional_inputs.items() if k not in chosen}
        return model

    def for_outputs(self, patterns: Sequence[str]) -> "Model":
        """A model that need not give other outputs than these, or with no pattern, the floats."""
        return self

    def in_train_mode(self) -> "Model | None":
        """The model with BatchNorm and Dropout set to train, or None if it has neither."""
        raise UnsupportedError("only a model that a framework exported has a train mode")

    def with_appended_layer(self, output: str, weight: str, bias: str) -> "Model":
        """The model that gives `output @ weight + bias` instead, once it has those weights."""
        raise UnsupportedError(
            f"its output {output!r} does not come from a linear layer, and only ONNX can add one"
        )

    def quantized_matrices(self) -> Mapping[str, QuantizedMatrix]:
        return {}

    def replace_weights(
        self, new: Mapping[str, NDArray], output: StrPath, outputs: Mapping[str, Spec] | None = None
    ) -> None:
        """Write the file again with new stored tensors. If shapes change, `outputs` has theirs."""
        raise NotImplementedError

    def straight_through(self) -> "Model":
        """The model with gradients that pass its quantizers."""
        return self

    def barriers(
        self,
        sources: Collection[str],
        sinks: Collection[str],
        *,
        stepwise: bool,
        stops: Collection[str] = (),
    ) -> str:
        """Lines that name the quantizing (and stepwise) nodes on the way between the names.

        No way leads through the tensors in `stops`.
        """
        return ""

    def _result(self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> Any:
        outputs = self.apply(inputs, weights)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        with prefixed(self.name):
            given = self._by_name(args, kwargs)
            sizes: dict[str, dims.Size] = {}
            inputs = {
                name: conformed(name, given[name], spec, sizes, name in self.any_rank)
                for name, spec in {**self.inputs, **self.optional_inputs}.items()
                if name in given
            }
            weights = {
                name: conformed(name, given[name], Spec(value.dtype, value.shape), sizes)
                for name, value in self.weights.items()
                if name in given and name not in inputs
            }
        is_traced = any(x.value is None for x in (inputs | weights).values())
        for name, value in self.weights.items():
            if name not in weights:
                weights[name] = (
                    inputs[name] if name in inputs else as_tensor(name, value, is_traced)
                )
        return self._result(inputs, weights)

    def _by_name(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        leaves = tree.leaves(args)
        if len(leaves) == len(self.inputs) and all(map(core.is_array, leaves)):
            args = leaves  # a saved function's nested arguments
        takes = f"it takes {len(self.inputs)} inputs ({', '.join(self.inputs)})"
        if len(args) > len(self.inputs):
            raise ArgumentError(f"{takes}, but was given {len(args)}")
        given = dict(zip(self.inputs, args, strict=False))
        for name in kwargs:
            if name in given:
                raise ArgumentError(f"the input {name!r} is given twice")
            if not any(
                name in known for known in (self.inputs, self.weights, self.optional_inputs)
            ):
                hint = did_you_mean(name, [*self.inputs, *self.weights])
                raise ArgumentError(f"it has no input or weight {name!r}{hint}")
        given |= kwargs
        if missing := [repr(name) for name in self.inputs if name not in given]:
            raise ArgumentError(f"{takes}, but was not given {', '.join(missing)}")
        return given


def conformed(
    name: str, value: Any, spec: Spec, sizes: dict[str, dims.Size], any_rank: bool = False
) -> Tensor:
    """The value in the declared dtype, if its shape fits. `sizes` collects the named sizes."""
    with prefixed(f"input {name!r}"):
        x = core.asarray(value)
    declared = ", ".join("?" if size is None else str(size) for size in spec.shape)
    expected = f"{spec.dtype}" if any_rank else f"{spec.dtype}[{declared}]"
    mismatch = f"input {name!r} is {x.describe()}, but {expected} is expected"
    if not _converts(x, spec.dtype) or not (any_rank or x.ndim == len(spec.shape)):
        raise ArgumentError(mismatch)
    for wanted, size in zip(spec.shape, x.shape, strict=False):
        if isinstance(wanted, str) and dims.differ(sizes.setdefault(wanted, size), size):
            raise ArgumentError(f"{mismatch}, where {wanted} is {sizes[wanted]}")
        if isinstance(wanted, int) and dims.differ(wanted, size):
            raise ArgumentError(mismatch)
    return core.cast(x, spec.dtype)


def _converts(x: Tensor, dtype: np.dtype[Any]) -> bool:
    """Whether a cast loses no more than a float's last digits."""
    source = dtypes.carrier(x.dtype)
    if x.dtype == dtype or (dtype in dtypes.NATIVE and np.can_cast(source, dtype)):
        return True
    kinds = {"f": "iuf", "c": "iufc"}.get(dtypes.kind(dtypes.carrier(dtype)), "iu")
    if dtypes.kind(source) not in kinds:
        return False
    if x.value is None:
        return dtypes.is_inexact(dtype)
    with np.errstate(all="ignore"):
        narrowed = x.value.astype(source, copy=False).astype(dtype)
    if dtypes.is_inexact(dtype):
        return np.array_equal(np.isfinite(narrowed), np.isfinite(x.value))
    return np.array_equal(narrowed.astype(dtypes.carrier(dtype)), x.value)
