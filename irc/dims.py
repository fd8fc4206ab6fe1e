"""Sizes that may be unknown until run time.

A size is an int or a `Dim`: a polynomial with integer coefficients over atoms. An atom is a
`Symbol`, which is never negative, or a `Formula`: a division, remainder, minimum, maximum or
broadcast that did not simplify, or a product that is too large to multiply out. A formula is left
for run time to compute, and equal ones are one object, so a size grows by at most one formula for
each operation, however often it repeats its parts.

Comparisons are three-valued: `equal` and `less` give True, False or None, and Python's operators
raise `UndecidedError` for None, so that no code guesses.
"""

import itertools
import math
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from irc.errors import ArgumentError, UndecidedError

Bounds = tuple[float, float]
_serials = itertools.count()
_MOST_TERMS, _HIGHEST_DEGREE = 256, 16  # of a product that is multiplied out
_LONGEST_TEXT = 200


class Symbol:
    """An unknown size. `irc.core.tensor` keeps in `source` where its value is read from."""

    __slots__ = ("__weakref__", "key", "name", "source")
    bounds: Bounds = (0, math.inf)

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self.key = ("", next(_serials))
        self.source: object = None

    def __reduce__(self) -> tuple[type, tuple[str | None]]:
        return Symbol, (self.name,)

    def __repr__(self) -> str:
        return self.name or "?"


class Formula:
    """`kind` is a key of `_FORMULAS`. Only `_formula` makes one, so equal ones are identical."""

    __slots__ = ("__weakref__", "args", "bounds", "key", "kind", "symbols", "text")

    def __init__(self, kind: str, args: Sequence["Size"], bounds: Bounds) -> None:
        self.kind, self.args = kind, tuple(args)
        low, high = bounds
        self.bounds = (  # no size is this large, and a number that is squared often enough would be
            min(low, 2**64) if low > -(2**64) else -math.inf,
            max(high, -(2**64)) if high < 2**64 else math.inf,
        )
        self.key = (kind, next(_serials))
        inner = (symbol for arg in args if isinstance(arg, Dim) for symbol in arg.symbols())
        self.symbols: tuple[Symbol, ...] = tuple(dict.fromkeys(inner))
        self.text = f"{kind}({', '.join(map(str, args))})"
        if len(self.text) > _LONGEST_TEXT:
            self.text = f"{kind}(...)"

    def __repr__(self) -> str:
        return self.text


Atom = Symbol | Formula
Terms = dict[tuple[Atom, ...], int]


class Tracing(Protocol):
    """What a size asks of the layer that has tensors, which gives one to `connect`."""

    def as_tensor(self, size: "Dim") -> Any:
        """The weak scalar that a size acts as when it meets a float or an array."""

    def is_caller(self) -> bool:
        """Whether the user's traced code called the method that asks."""

    def asks_for_type(self) -> bool:
        """Whether that code is testing the size's type."""

    def needs_value(self, use: Literal["key", "text"], size: "Dim") -> UndecidedError: ...


_tracing: Tracing | None = None


def connect(tracing: Tracing) -> None:
    global _tracing
    _tracing = tracing


class Dim:
    """An unknown size. As far as it can, it behaves as the int that it stands for."""

    __slots__ = ("key", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: [a.key for a in term[0]]))
        self.key = tuple((tuple(a.key for a in atoms), c) for atoms, c in self.terms.items())

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._apparent_class()

    def _apparent_class(self) -> type:
        return int if _tracing and _tracing.asks_for_type() else Dim

    @property
    def atom(self) -> Atom | None:
        """The atom that is the whole of this size, if there is one."""
        if len(self.terms) == 1:
            ((atoms, coefficient),) = self.terms.items()
            if coefficient == 1 and len(atoms) == 1:
                return atoms[0]
        return None

    @property
    def symbol(self) -> Symbol | None:
        atom = self.atom
        return atom if isinstance(atom, Symbol) else None

    def symbols(self) -> Iterator[Symbol]:
        for atom in itertools.chain.from_iterable(self.terms):
            if isinstance(atom, Symbol):
                yield atom
            else:
                yield from atom.symbols

    def formulas(self) -> list[Formula]:
        """Each formula in this size once, after those that its arguments hold."""
        found: set[Formula] = set()
        pending = [self]
        while pending:
            for atom in itertools.chain.from_iterable(pending.pop().terms):
                if isinstance(atom, Formula) and atom not in found:
                    found.add(atom)
                    pending += [arg for arg in atom.args if isinstance(arg, Dim)]
        return sorted(found, key=lambda formula: formula.key[1])

    @property
    def name(self) -> str | None:
        """A text that no other size has, if the symbols are named and the text is not too long."""
        text = repr(self)
        return text if "..." not in text and all(s.name for s in self.symbols()) else None

    def __repr__(self) -> str:
        parts = [
            "*".join(map(repr, atoms if c == 1 and atoms else (c, *atoms)))
            for atoms, c in reversed(self.terms.items())
        ]
        return " + ".join(parts).replace("+ -", "- ")

    def __format__(self, spec: str = "") -> str:
        if _tracing and (spec or _tracing.is_caller()):
            raise _tracing.needs_value("text", self)
        return repr(self)

    __str__ = __format__

    def __hash__(self) -> int:
        if _tracing and _tracing.is_caller():
            raise _tracing.needs_value("key", self)
        return hash(self.key)

    def __deepcopy__(self, memo: object = None) -> "Dim":
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Callable[..., "Size"], tuple[Any, ...]]:
        """Atoms are numbered anew in another process, so the size is multiplied out again."""
        return _polynomial, ([(c, *map(_factor, atoms)) for atoms, c in self.terms.items()],)

    def _with(self, other: Any, name: str, exact: Callable[[Any, Any], Any]) -> Any:
        if is_size(other):
            return exact(self, other if isinstance(other, Dim) else int(other))
        return self._beyond_integers(name, other)

    def _beyond_integers(self, name: str, *args: Any, **options: Any) -> Any:
        if _tracing is None:
            return NotImplemented
        return getattr(_tracing.as_tensor(self), name)(*args, **options)

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        return self._beyond_integers("__array_ufunc__", *args, **options)

    def __array_function__(self, *args: Any) -> Any:
        return self._beyond_integers("__array_function__", *args)

    def __truediv__(self, other: Any) -> Any:
        return self._beyond_integers("__truediv__", other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._beyond_integers("__rtruediv__", other)

    def __rpow__(self, other: Any) -> Any:
        return self._beyond_integers("__rpow__", other)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self) -> "Dim":
        return self

    def __add__(self, other: Any) -> Any:
        return self._with(other, "__add__", _add)

    def __sub__(self, other: Any) -> Any:
        return self._with(other, "__sub__", lambda a, b: _add(a, -b))

    def __rsub__(self, other: Any) -> Any:
        return self._with(other, "__rsub__", lambda a, b: _add(-a, b))

    def __mul__(self, other: Any) -> Any:
        return self._with(other, "__mul__", _multiply)

    def __floordiv__(self, other: Any) -> Any:
        return self._with(other, "__floordiv__", _floordiv)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._with(other, "__rfloordiv__", lambda a, b: _floordiv(b, a))

    def __mod__(self, other: Any) -> Any:
        return self._with(other, "__mod__", _mod)

    def __rmod__(self, other: Any) -> Any:
        return self._with(other, "__rmod__", lambda a, b: _mod(b, a))

    def __pow__(self, other: Any) -> Any:
        if isinstance(other, int) and 0 <= other <= 8:
            return math.prod([self] * other)
        return self._beyond_integers("__pow__", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dim":
        return Dim({atoms: -c for atoms, c in self.terms.items()})

    def __pos__(self) -> "Dim":
        return self

    def __abs__(self) -> "Size":
        return maximum(self, -self) if bounds(self)[0] < 0 else self

    def _decide(self, sign: str, other: Any, test: Callable[[Any, Any], bool | None]) -> Any:
        if not isinstance(other, float) and not is_size(other):
            return NotImplemented
        answer = test(self, other) if is_size(other) else None
        if answer is None:
            fact = f"whether {self} {sign} {other} is not known until run time"
            advice = "use a fixed size, or branch inside an @irc.function"
            raise UndecidedError(f"{fact}: {advice}", fact)
        return answer

    def __eq__(self, other: object) -> Any:
        return self._decide("==", other, equal)

    def __lt__(self, other: Any) -> Any:
        return self._decide("<", other, less)

    def __le__(self, other: Any) -> Any:
        return self._decide("<=", other, lambda a, b: less(a, b + 1))

    def __gt__(self, other: Any) -> Any:
        return self._decide(">", other, lambda a, b: less(b, a))

    def __ge__(self, other: Any) -> Any:
        return self._decide(">=", other, lambda a, b: less(b, a + 1))

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        raise UndecidedError(f"the size {self} is not known until run time, but a number is needed")


Size = Any  # int | Dim; arithmetic on either gives either
Shape = tuple[Size, ...]


def is_size(value: Any) -> bool:
    kind = type(value)
    return kind is int or kind is Dim or kind is bool or _is_numpy_integer(kind)


def _is_numpy_integer(kind: type) -> bool:
    return kind.__module__ == "numpy" and "int" in kind.__name__


def fresh(name: str | None = None) -> Dim:
    return _of(Symbol(name))


def _of(atom: Atom) -> Dim:
    return Dim({(atom,): 1})


_known_formulas: "weakref.WeakValueDictionary[Any, Formula]" = weakref.WeakValueDictionary()


def _formula(kind: str, args: Sequence[Size], span: Bounds) -> Dim:
    key = (kind, *map(_key, args))
    if (formula := _known_formulas.get(key)) is None:
        formula = _known_formulas[key] = Formula(kind, args, span)
    return _of(formula)


def _factor(atom: Atom) -> Any:
    return atom if isinstance(atom, Symbol) else (atom.kind, atom.args)


def _polynomial(terms: Sequence[Sequence[Any]]) -> Size:
    def size(factor: Any) -> Size:
        return _of(factor) if isinstance(factor, Symbol) else _FORMULAS[factor[0]](*factor[1])

    return sum(c * math.prod(map(size, factors)) for c, *factors in terms)


def _key(size: Size) -> Any:
    return size.key if isinstance(size, Dim) else (((), size),)


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): size}


def _normal(terms: Terms) -> Size:
    terms = {atoms: c for atoms, c in terms.items() if c}
    return Dim(terms) if any(terms) else terms.get((), 0)


def _add(a: Size, b: Size) -> Size:
    terms = dict(terms_of(a))
    for atoms, c in terms_of(b).items():
        terms[atoms] = terms.get(atoms, 0) + c
    return _normal(terms)


def _multiply(a: Size, b: Size) -> Size:
    if isinstance(a, Dim) and isinstance(b, Dim):
        degree = max(map(len, a.terms)) + max(map(len, b.terms))
        if len(a.terms) * len(b.terms) > _MOST_TERMS or degree > _HIGHEST_DEGREE:
            return _formula("product", sorted((a, b), key=_key), _times(bounds(a), bounds(b)))
    terms: Terms = {}
    for (left, c), (right, d) in itertools.product(terms_of(a).items(), terms_of(b).items()):
        atoms = tuple(sorted(left + right, key=lambda atom: atom.key))
        terms[atoms] = terms.get(atoms, 0) + c * d
    return _normal(terms)


def _exact_quotient(a: Size, b: Size) -> Size | None:
    """Long division by the leading term, which finds the quotients that a reshape needs."""

    def leading(size: Size) -> tuple[tuple[Atom, ...], int]:
        return max(terms_of(size).items(), key=lambda t: (len(t[0]), [x.key for x in t[0]]))

    divisor_atoms, divisor = leading(b)
    quotient: Size = 0
    for _ in range(64):
        if same(a, 0):
            return quotient
        atoms, coefficient = leading(a)
        remaining = list(atoms)
        for atom in divisor_atoms:
            if atom not in remaining:
                return None
            remaining.remove(atom)
        if coefficient % divisor:
            return None
        step = _normal({tuple(remaining): coefficient // divisor})
        quotient, a = quotient + step, a - step * b
    return None


def _floordiv(a: Size, b: Size) -> Size:
    if isinstance(b, Dim):
        exact = _exact_quotient(a, b)
        if exact is not None:
            return exact
        (low, high), positive = bounds(a), bounds(b)[0] >= 0
        span = (0, high) if low >= 0 and positive else (-math.inf, math.inf)
        return _formula("floordiv", (a, b), span)
    if b == 0:
        raise ZeroDivisionError("a size is divided by zero")
    if b < 0:
        return _floordiv(-a, -b)
    whole = _normal({k: c // b for k, c in terms_of(a).items() if not k or c % b == 0})
    rest = a - whole * b
    low, high = (x if math.isinf(x) else x // b for x in bounds(rest))
    if low == high:
        return whole + int(low)
    # Exporters simplify their sizes in these two ways too, so theirs and irc's come out the same.
    constant = rest.terms.get((), 0)
    common = math.gcd(b, *(c for atoms, c in rest.terms.items() if atoms))
    if common > 1:
        reduced = _normal({atoms: c // common for atoms, c in rest.terms.items()})
        return whole + reduced // (b // common)
    inner = (rest - constant).atom
    if isinstance(inner, Formula) and inner.kind == "floordiv" and isinstance(inner.args[1], int):
        numerator, divisor = inner.args
        if divisor * b < 2**31:
            return whole + (numerator + constant * divisor) // (divisor * b)
    return whole + _formula("floordiv", (rest, b), (low, high))


def trunc_divide(a: Size, b: Size) -> Size:
    """The quotient rounded toward zero. The divisor's sign must be known."""
    if not is_never_negative(b) and b < 0:
        return trunc_divide(-a, -b)
    if isinstance(b, Dim) and (exact := _exact_quotient(a, b)) is not None:
        return exact
    return a // b if is_never_negative(a) else maximum(a, 0) // b - maximum(-a, 0) // b


def _mod(a: Size, b: Size) -> Size:
    rest = a - b * _floordiv(a, b)
    if isinstance(rest, int):
        return rest
    low, high = bounds(b)
    return _formula("mod", (a, b), (min(low + 1, 0), max(high - 1, 0)))


def _times(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def bounds(size: Size) -> Bounds:
    total: Bounds = (0, 0)
    for atoms, coefficient in terms_of(size).items():
        span: Bounds = (coefficient, coefficient)
        for atom in atoms:
            span = _times(span, atom.bounds)
        total = (total[0] + span[0], total[1] + span[1])
    return total


def less(a: Size, b: Size) -> bool | None:
    low, high = bounds(b - a)
    return True if low > 0 else False if high <= 0 else None


def is_never_negative(size: Size, depth: int = 6) -> bool:
    """A costlier proof than `bounds` gives, which looks inside minima, maxima and divisions."""
    if bounds(size)[0] >= 0:
        return True
    if not depth or len(terms_of(size)) > 6:
        return False
    alternatives = []
    for atoms, c in terms_of(size).items():
        if len(atoms) != 1 or not isinstance(atom := atoms[0], Formula):
            continue
        rest, (a, b, *_) = size - c * _of(atom), atom.args
        if atom.kind == ("min" if c > 0 else "max"):
            return all(is_never_negative(rest + c * arg, depth - 1) for arg in (a, b))
        if atom.kind in ("min", "max"):
            alternatives += [rest + c * a, rest + c * b]
        elif atom.kind == "floordiv" and isinstance(b, int):  # an integer above -1 is at least 0
            alternatives.append(b * rest + c * (a - b + 1 if c > 0 else a) + b - 1)
    return any(is_never_negative(lower, depth - 1) for lower in alternatives[:4])


def equal(a: Size, b: Size) -> bool | None:
    difference = a - b
    if not isinstance(difference, Dim):
        return bool(difference == 0)
    low, high = bounds(difference)
    return False if low > 0 or high < 0 else None


def same(a: Size, b: Size) -> bool:
    """Whether the sizes are sure to be equal."""
    if isinstance(a, Dim):
        return isinstance(b, Dim) and a.key == b.key
    return not isinstance(b, Dim) and a == b


def differ(a: Size, b: Size) -> bool:
    """Whether the sizes are sure to differ."""
    return equal(a, b) is False


def same_shape(a: Sequence[Size], b: Sequence[Size]) -> bool:
    return a is b or (len(a) == len(b) and all(map(same, a, b)))


def shapes_differ(a: Sequence[Size], b: Sequence[Size]) -> bool:
    return a is not b and (len(a) != len(b) or any(map(differ, a, b)))


def is_static(shape: Sequence[Size]) -> bool:
    return Dim not in map(type, shape)


def _extreme(kind: str, a: Size, b: Size, pick: Callable[..., Any]) -> Size:
    for low, high in ((a, b), (b, a)):
        if less(low, high + 1):
            return low if pick is min else high
    for outer, inner in ((a, b), (b, a)):
        atom = outer.atom if isinstance(outer, Dim) else None
        if isinstance(atom, Formula) and atom.kind == kind and _key(inner) in map(_key, atom.args):
            return outer
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    return _formula(kind, sorted((a, b), key=_key), (pick(a_low, b_low), pick(a_high, b_high)))


def minimum(a: Size, b: Size) -> Size:
    return _extreme("min", a, b, min)


def maximum(a: Size, b: Size) -> Size:
    return _extreme("max", a, b, max)


def broadcast(*sizes: Size) -> Size:
    """The size that these broadcast to. An unknown one is taken to be compatible."""
    fixed = {size for size in sizes if not isinstance(size, Dim)} - {1}
    if len(fixed) > 1:
        raise ArgumentError(f"the sizes {' and '.join(map(str, sorted(fixed)))} do not broadcast")
    if fixed:
        return fixed.pop()
    parts: dict[Any, Dim] = {}
    for size in sizes:
        if isinstance(size, Dim):
            atom = size.atom
            nested = isinstance(atom, Formula) and atom.kind == "broadcast"
            parts.update((part.key, part) for part in (atom.args if nested else [size]))  # type: ignore[union-attr]
    if len(parts) < 2:
        return next(iter(parts.values()), 1)
    return _formula("broadcast", [parts[key] for key in sorted(parts)], (0, math.inf))


def broadcast_shapes(*shapes: Sequence[Size]) -> Shape:
    first = tuple(shapes[0])
    if all(same_shape(first, shape) for shape in shapes[1:]):
        return first
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    try:
        return tuple(broadcast(*column) for column in columns)[::-1]
    except ArgumentError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise ArgumentError(f"the shapes {listed} do not broadcast") from None


_FORMULAS: dict[str, Callable[..., Size]] = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
    "product": operator.mul,
}


def substitute(size: Size, values: Mapping[Symbol, Size], *, guessed: bool = False) -> Size:
    """The size with the given symbols replaced; the others stay.

    `guessed` values need not broadcast with each other: the largest is taken.
    """
    if not isinstance(size, Dim):
        return size
    computed: dict[Formula, Size] = {}

    def value(atom: Atom) -> Size:
        if isinstance(atom, Formula):
            return computed[atom]
        return values[atom] if atom in values else _of(atom)

    def total(size: Size) -> Size:
        return sum(c * math.prod(map(value, atoms)) for atoms, c in terms_of(size).items())

    for formula in size.formulas():
        args = list(map(total, formula.args))
        # Only a reshape of an empty array divides by an unknown size that is 0.
        is_empty = formula.kind in ("floordiv", "mod") and same(args[1], 0)
        function = max if guessed and formula.kind == "broadcast" else _FORMULAS[formula.kind]
        computed[formula] = 0 if is_empty else function(*args)
    return total(size)
