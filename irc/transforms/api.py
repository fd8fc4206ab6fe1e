"""The transforms as users call them, with JAX's names and conventions."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import repeats, user_code
from irc.core.control.protocol import Batched
from irc.core.graph import replay
from irc.core.primitive import alias
from irc.core.primitives.convert import at_boundary, unwrap, wrap
from irc.core.repeats import Kind, Repeat
from irc.core.reverse import cotangents, or_zeros
from irc.core.scope import Scope
from irc.core.tensor import NDArray, Tensor, constant
from irc.dtypes import is_inexact
from irc.errors import ArgumentError, GradientError, UnsupportedError
from irc.support import tree
from irc.support.files import StrPath
from irc.transforms.batching import map_batched, map_flat
from irc.transforms.custom_vjp import differentiating
from irc.transforms.forward import pushed_forward
from irc.transforms.rules import Rules

Function = Callable[..., Any]
Argnums = int | Sequence[int]
Folders = StrPath | Sequence[StrPath] | None


def as_transform(name: str, f: Function, body: Function) -> Function:
    """`body`, a function of tensors, as one that computes its results where they are known."""
    if not callable(f):
        raise ArgumentError(f"{name} takes a function, an operator or a Program, got {f!r:.60}")

    def computed(*args: Any, **kwargs: Any) -> Any:
        with Scope() as scope:
            result = _realized(body(*args, **kwargs), scope)
        _check_nothing_escaped(result, (args, kwargs), scope)
        return result

    def transformed(*args: Any, **kwargs: Any) -> Any:
        return at_boundary(computed, args, kwargs)

    transformed.__name__ = transformed.__qualname__ = f"{name}({getattr(f, '__name__', 'f')})"
    return transformed


def _check_nothing_escaped(result: Any, arguments: Any, scope: Scope) -> None:
    """With no trace around it, a symbolic result comes from a trace that has ended."""
    is_outermost = not (scope.is_nested or user_code.current.get() or repeats.enclosing())
    if is_outermost and _is_symbolic(result) and not _is_symbolic(arguments):
        raise UnsupportedError(
            "the function reads a traced array that an earlier call stored in an outer variable; "
            "return that array instead, as with has_aux=True"
        )


def _is_symbolic(values: Any) -> bool:
    return any(isinstance(x, Tensor) and x.value is None for x in tree.leaves(values))


def _varying_leaves(value: Any) -> list[Any]:
    """The leaves but None and the patterns of sparse values, which a derivative shares."""
    leaves, structure = tree.flatten(value)
    pairs = zip(leaves, tree.pattern_mask(structure), strict=True)
    return [leaf for leaf, is_pattern in pairs if leaf is not None and not is_pattern]


def _with_varying(template: Any, values: Iterable[Any]) -> Any:
    """The template with others in the place of its `_varying_leaves`."""
    (leaves, structure), remaining = tree.flatten(template), iter(values)
    pairs = zip(leaves, tree.pattern_mask(structure), strict=True)
    kept = (leaf if leaf is None or is_pattern else next(remaining) for leaf, is_pattern in pairs)
    return tree.unflatten(structure, kept)


def _varied(primals: Any, what: str) -> tuple[list[Tensor], Any]:
    """Tensors to differentiate with respect to, and the primals with them in place."""
    leaves = _varying_leaves(primals)
    for leaf in leaves:
        if not (core.is_numeric(leaf) and is_inexact(core.dtype_of(leaf))):
            kind = core.dtype_of(leaf) if core.is_numeric(leaf) else type(leaf).__name__
            raise GradientError(
                f"{what} is {kind}, which has no gradient: only floats and complex numbers do. "
                "Convert it, or leave it out of the differentiated arguments"
            )
    inputs = [alias(core.asarray(leaf)) for leaf in leaves]
    return inputs, _with_varying(wrap(primals), inputs)


def _as_tensors(result: Any) -> Any:
    return tree.map_leaves(lambda x: core.asarray(x) if core.is_numeric(x) else x, result)


def _realized(values: Any, scope: Scope, known: dict[Tensor, NDArray] | None = None) -> Any:
    leaves, structure = tree.flatten(values)
    leaves = [core.asarray(x) if isinstance(x, core.RowTensor | dims.Dim) else x for x in leaves]
    computed = iter(scope.realize([x for x in leaves if isinstance(x, Tensor)], known))
    return tree.unflatten(
        structure, (next(computed) if isinstance(x, Tensor) else x for x in leaves)
    )


def differentiated(f: Function, args: Sequence[Any], has_aux: bool) -> tuple[Any, Any]:
    """The output and the aux of a function whose derivative is asked for."""
    token = differentiating.set(True)
    try:
        result = user_code.call(f, *args)
    finally:
        differentiating.reset(token)
    if not has_aux:
        return _as_tensors(result), None
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ArgumentError("with has_aux, the function must return a pair (output, aux)")
    return _as_tensors(result[0]), result[1]


def _of_some(f: Function, argnums: Argnums, args: Any, kwargs: Any) -> tuple[Function, Any]:
    """f as a function of the selected arguments, and those: one, or a tuple for a sequence."""
    asked = core.as_ints(argnums, "argnums")
    if not all(-len(args) <= k < len(args) for k in asked):
        raise ArgumentError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
    positions = [k % len(args) for k in asked]
    if len(set(positions)) < len(positions):
        raise ArgumentError(f"argnums {argnums} names an argument twice")
    is_single = not isinstance(argnums, Sequence)

    def partial(selected: Any) -> Any:
        given = dict(zip(positions, (selected,) if is_single else selected, strict=True))
        return f(*(given.get(k, arg) for k, arg in enumerate(args)), **kwargs)

    return partial, args[positions[0]] if is_single else tuple(args[k] for k in positions)


def _check_loss(loss: Any) -> None:
    if not isinstance(loss, Tensor):
        raise GradientError(
            f"grad needs a function that returns one scalar, got a {type(loss).__name__}: "
            "pass has_aux=True if it returns (loss, extras), or use irc.vjp"
        )
    if loss.ndim:
        raise GradientError(
            f"grad needs a scalar loss, got {loss.describe()}: "
            "sum it, or use irc.vjp or irc.jacobian"
        )
    if not dtypes.is_float(loss.dtype):
        raise GradientError(f"grad needs a real floating loss, got {loss.dtype}: convert it")


def _gradient(
    f: Function, argnums: Argnums, has_aux: bool, rules: Folders, finish: Function
) -> Function:
    def body(*args: Any, **kwargs: Any) -> Any:
        partial, selected = _of_some(f, argnums, args, kwargs)
        inputs, primal = _varied(selected, f"an argument in argnums={argnums}")
        loss, aux = differentiated(partial, [primal], has_aux)
        _check_loss(loss)
        found = cotangents([loss], [core.ones_like(loss)], inputs, Rules(rules))
        return finish(loss, aux, _with_varying(selected, or_zeros(found, inputs)))

    return as_transform("grad", f, body)


def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, rules: Folders = None
) -> Function:
    """The gradient of a scalar function; with `has_aux`, the pair (gradient, aux).

    `rules` is a folder of exported rule files to use before the built-in ones.
    """
    return _gradient(f, argnums, has_aux, rules, lambda _, aux, g: (g, aux) if has_aux else g)


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, rules: Folders = None
) -> Function:
    """As `grad`, giving (value, gradient); with `has_aux`, ((value, aux), gradient)."""
    return _gradient(f, argnums, has_aux, rules, lambda y, aux, g: ((y, aux) if has_aux else y, g))


def _matched(template: Any, given: Any, what: str) -> tuple[list[Tensor], list[Tensor | None]]:
    """The template's tensors, and for each the given tangent or cotangent, checked."""
    leaves, structure = tree.flatten(template)
    values = tree.flatten_as(structure, given, what)
    tensors, found = [], []
    for x, value, is_pattern in zip(leaves, values, tree.pattern_mask(structure), strict=True):
        if is_pattern:
            own, other = core.asarray(x).value, core.asarray(value).value
            if own is not None and other is not None and not np.array_equal(own, other):
                raise ArgumentError(
                    f"{what} needs the indices of its sparse value: use with_values"
                )
        elif isinstance(x, Tensor):
            is_used = value is not None and is_inexact(x.dtype)
            if is_used and dims.shapes_differ(core.shape(value), x.shape):
                raise ArgumentError(
                    f"{what} has the shape {core.shape(value)}, but needs {x.shape}"
                )
            tensors.append(x)
            found.append(core.cast(value, x.dtype) if is_used else None)
    return tensors, found


def _is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, Tensor) for leaf in tree.leaves(values))


def vjp(f: Function, *primals: Any, has_aux: bool = False, rules: Folders = None) -> Any:
    """f's output, and a function from its cotangent to a tuple with one for each primal."""
    library = Rules(rules)
    known: dict[Tensor, NDArray] = {}
    with Scope() as scope:
        inputs, varied = _varied(tree.map_leaves(_copied, primals), "a primal")
        out, aux = differentiated(f, varied, has_aux)
        effects = scope.effects
        # The inputs are computed too, since a rule may need one that the output does not.
        value, aux, _ = _realized((out, aux, inputs), scope, known)
    _check_nothing_escaped((value, aux), primals, scope)

    def pull(cotangent: Any) -> tuple[Any, ...]:
        with Scope() as backward:
            outputs, seeds = _matched(out, cotangent, "the cotangent")
            flat = or_zeros(cotangents(outputs, seeds, inputs, library, effects), inputs)
            if known and _is_symbolic(cotangent):  # the forward pass is computed, and not traced
                graph, captures = backward.close([], list(map(core.asarray, flat)))
                given = [constant(known[x], weak=x.weak) if x in known else x for x in captures]
                flat = replay(graph, given)
            found = _realized(_with_varying(primals, flat), backward, dict(known))
        return found if _is_traced(primals, cotangent) else unwrap(found, (primals, cotangent))

    if not _is_traced(primals):
        value, aux = tree.map_leaves(_copied, unwrap((value, aux)))
    return (value, pull, aux) if has_aux else (value, pull)


def _copied(leaf: Any) -> Any:
    """A pullback keeps arrays for later, so the caller must not be able to change them."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def jvp(
    f: Function,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
    *,
    rules: Folders = None,
) -> Any:
    """f's output and its derivative in the direction of the tangents; with `has_aux`, then aux."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise ArgumentError("jvp takes the primals and the tangents as tuples: jvp(f, (x,), (t,))")

    def body(primals: Any, tangents: Any) -> Any:
        inputs, varied = _varied(primals, "a primal")
        _, directions = _matched(varied, tangents, "the tangent")
        out, aux = differentiated(f, varied, has_aux)
        arrays = tree.map_leaves(lambda y: y if isinstance(y, Tensor) else None, out)
        pushed = pushed_forward(_varying_leaves(arrays), inputs, directions, Rules(rules))
        tangent = _with_varying(arrays, pushed)
        return (out, tangent, aux) if has_aux else (out, tangent)

    return as_transform("jvp", f, body)(primals, tangents)


def jacobian(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, rules: Folders = None
) -> Function:
    """For each output and each argument, an array of shape (*output.shape, *argument.shape)."""

    def body(*args: Any, **kwargs: Any) -> Any:
        library = Rules(rules)
        partial, selected = _of_some(f, argnums, args, kwargs)
        inputs, primal = _varied(selected, f"an argument in argnums={argnums}")
        out, aux = differentiated(partial, [primal], has_aux)

        effects = Scope.since(inputs).effects

        def blocks(y: Any) -> Any:
            if not isinstance(y, Tensor) or not dtypes.is_float(y.dtype):
                raise GradientError("jacobian needs real floating outputs; use irc.vjp or irc.jvp")
            size = math.prod(y.shape)
            basis = core.reshape(core.one_hot(core.arange(size), size, y.dtype), (size, *y.shape))
            rows = map_flat(
                lambda seed: or_zeros(cotangents([y], [seed], inputs, library, effects), inputs),
                [basis],
                [True],
            )
            pairs = zip(rows, inputs, strict=True)
            return _with_varying(
                selected, [core.reshape(row, y.shape + x.shape) for row, x in pairs]
            )

        found = tree.map_leaves(blocks, out)
        return (found, aux) if has_aux else found

    return as_transform("jacobian", f, body)


def hessian(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, rules: Folders = None
) -> Function:
    """The Jacobian of the Jacobian."""
    return jacobian(jacobian(f, argnums, has_aux, rules=rules), argnums, has_aux, rules=rules)


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Map f over an axis of its arguments. An axis of None leaves that argument or result single.

    Axes may be nested like the values that they describe. Keyword arguments are mapped on axis 0.
    """

    def body(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = tree.flatten((args, kwargs))
        axes = tree.flatten_as(tree.flatten(args)[1], in_axes, "in_axes", spread=True)
        axes += [0] * (len(leaves) - len(axes))
        mapped = {
            k: _batch_first(leaf, axis)
            for k, (leaf, axis) in enumerate(zip(leaves, axes, strict=True))
            if axis is not None and leaf is not None
        }
        sizes = [x.shape[0] for x in mapped.values()]
        if not sizes or any(dims.differ(size, sizes[0]) for size in sizes):
            raise ArgumentError(f"vmap needs mapped axes of one size, got the sizes {sizes}")
        results: list[Any] = []

        def one_example(index: Tensor, *rows: Tensor) -> list[Tensor]:
            given = dict(zip(mapped, rows, strict=True))
            positional, named = tree.unflatten(
                structure, map(given.get, range(len(leaves)), leaves)
            )
            with repeats.entered(Repeat(Kind.EXAMPLE, index)):
                result = user_code.call(f, *positional, **named)
            results.extend(tree.flatten(_as_tensors(result)))
            return [y for y in results[0] if isinstance(y, Tensor)]

        batches = [
            Batched(core.reshape(x, (sizes[0], *x.shape[1:])), True) for x in mapped.values()
        ]
        found = iter(map_batched(one_example, [Batched(core.arange(sizes[0]), True), *batches]))
        outs, out_structure = results
        placed = [
            _placed(next(found), axis, sizes[0]) if isinstance(y, Tensor) else y
            for y, axis in zip(
                outs, tree.flatten_as(out_structure, out_axes, "out_axes", spread=True), strict=True
            )
        ]
        return tree.unflatten(out_structure, placed)

    return as_transform("vmap", f, body)


def _batch_first(value: Any, axis: int) -> Tensor:
    if not core.is_numeric(value) or not -core.rank(value) <= axis < core.rank(value):
        raise ArgumentError(
            f"vmap cannot map axis {axis} of {value!r:.60}; give None in in_axes to leave it single"
        )
    return core.moveaxis(value, axis, 0)


def _placed(y: Batched, axis: int | None, size: dims.Size) -> Tensor:
    if axis is not None:
        return core.moveaxis(y.stacked(size), 0, axis)
    if y.is_mapped:
        raise ArgumentError("out_axes is None for a result that depends on a mapped argument")
    return y.tensor
