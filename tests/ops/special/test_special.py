"""The ONNX formulas against SciPy over each function's whole domain, and the slopes at edges."""

import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose

import irc
from irc import ops as P
from irc.ir.text import parse
from irc.mindir.writer import write
from irc.nn import special

POSITIVE = np.concatenate([np.geomspace(1e-30, 1e8, 77), np.linspace(0.5, 24, 95), [0, np.nan]])
REAL = np.concatenate([POSITIVE, -POSITIVE[POSITIVE < 1e4]])
SHAPES = np.geomspace(1e-3, 1e4, 15)


def lowered(function, *args):
    return irc.compile(function, backend="onnxruntime")(*args)


@pytest.mark.parametrize("order", [0, 1, 2, 5])
@pytest.mark.parametrize("kind", ["j", "y", "i", "ie", "k", "ke"])
def test_bessel_functions(kind, order):
    x = REAL[np.abs(REAL) < 690] if kind in ("i", "k") else REAL
    expected = getattr(sp, f"{kind[0]}v{kind[1:]}")(order, x)
    got = lowered(lambda x: special.bessel(x, kind, order), x)
    oscillates = (np.abs(x) > 0.5) & (kind in "jy")
    assert_allclose(got[oscillates], expected[oscillates], rtol=1e-12, atol=1e-14)
    assert_allclose(got[~oscillates], expected[~oscillates], rtol=1e-12)


@pytest.mark.parametrize(("name", "reference"), [("Lgamma", sp.gammaln), ("Digamma", sp.psi)])
def test_gamma_functions(name, reference):
    x = np.append(REAL, [1e300, np.inf])
    assert_allclose(lowered(getattr(P, name)(), x), reference(x), rtol=1e-12, atol=2e-14)


def test_zeta():
    s, q = np.array([[0.5, 1, 1.0001, 1.5, 2, 3, 12.5, 60, 300]]).T, REAL[np.abs(REAL) > 0.1]
    assert_allclose(lowered(P.Zeta(), s, q), sp.zeta(s, q), rtol=1e-6, atol=1e-300)


def test_erfinv():
    near_one = 1 - np.geomspace(2e-16, 1, 60)
    x = np.concatenate([np.geomspace(1e-300, 1, 60), near_one, -near_one, [-1, 1.5, np.nan]])
    assert_allclose(lowered(P.Erfinv(), x), sp.erfinv(x), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "reference"), [("Igamma", sp.gammainc), ("Igammac", sp.gammaincc)]
)
def test_incomplete_gamma(name, reference):
    a, x = SHAPES[:, None], np.concatenate([SHAPES * 0.99, SHAPES * 1.3, [0, 1e-30, np.inf, -1]])
    assert_allclose(lowered(getattr(P, name)(), a, x), reference(a, x), rtol=1e-9, atol=1e-290)


def test_incomplete_beta():
    a, b = SHAPES[::2, None, None], SHAPES[::2, None]
    x = np.array([0, 1e-12, 1e-3, 0.09, 0.3, 0.5, 0.51, 0.9, 1 - 1e-6, 1, 1.5])
    assert_allclose(lowered(P.Betainc(), a, b, x), sp.betainc(a, b, x), rtol=1e-8, atol=1e-290)


@pytest.mark.parametrize(
    ("name", "reference", "args"),
    [
        ("Igamma", sp.gammainc, (SHAPES, SHAPES * 1.02)),
        ("Betainc", sp.betainc, (SHAPES, SHAPES * 2, np.full(15, 0.33))),
        ("Zeta", sp.zeta, (1 + SHAPES[:10], SHAPES[5:])),
    ],
)
def test_slopes_by_the_first_parameter(name, reference, args):
    first, step = args[0], (args[0] - (name == "Zeta")) * 1e-6
    ahead, behind = (reference(first + sign * step, *args[1:]) for sign in (1, -1))
    got = irc.grad(lambda *xs: getattr(P, name)()(*xs).sum())(*args)
    assert_allclose(got, (ahead - behind) / (2 * step), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BesselI1", [0.5, 0, 0.375]),
        ("BesselJ0", [0, -0.5, 0]),
        ("Sinc", [0, -(np.pi**2) / 3, 0]),
    ],
)
def test_derivatives_at_the_origin(name, expected):
    function = getattr(P, name)()
    for want in expected:
        function = irc.grad(function)
        assert function(np.float64(0)) == pytest.approx(want)


def test_distribution_functions_have_slopes_at_their_ends(run):
    slopes = irc.grad(lambda a, x: P.Igamma()(a, x).sum(), (0, 1))
    da, dx = run(slopes, np.array([1.0, 2, 2]), np.array([0, 0, np.inf]))
    assert (da.tolist(), dx.tolist()) == ([0, 0, 0], [1, 0, 0])
    slopes = irc.grad(lambda a, x: P.Betainc()(a, 1.0, x).sum(), (0, 1))
    assert_allclose(run(slopes, np.array([1.0, 3]), np.array([0.0, 1])), [[0, 0], [1, 3]], 1e-13)


def test_hypot_neither_overflows_nor_divides_by_zero(run):
    x, y = np.float32([3e30, 0, 3e-30]), np.float32([4e30, 0, 4e-30])
    assert_allclose(run(P.Hypot(), x, y), np.hypot(x, y), rtol=1e-6)
    assert_allclose(run(irc.grad(lambda *xs: P.Hypot()(*xs).sum()), x, y), [0.6, 0, 0.6], 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_next_after_moves_one_step_of_its_dtype(dtype):
    x, towards = np.array([1, 0, -2], dtype), np.array([2, -1, -2], dtype)
    np.testing.assert_array_equal(P.NextAfter()(x, towards), np.nextafter(x, towards), strict=True)


def test_nan_to_num_gives_the_finite_extremes(run):
    x = np.float32([np.inf, -np.inf, np.nan, 2])
    np.testing.assert_array_equal(run(P.NanToNum(), x), np.nan_to_num(x), strict=True)


def test_logit_keeps_its_digits_around_one_half(run):
    x = np.float32([0.5 + 2**-24, 0.4999, 1e-30, 0.999])
    assert_allclose(run(P.Logit(), x), sp.logit(x.astype("float64")), rtol=1e-6)


def test_skipped_and_replaced_elements_get_no_gradient(run, gradient):
    x, y = np.array([np.nan, 1, 2, np.inf]), np.array([3, np.nan, 2, 0])
    assert run(P.Fmax(), x, y).tolist() == [3, 1, 2, np.inf]
    assert gradient(P.Fmin(), x, y).tolist() == [0, 1, 0.5, 0]
    assert gradient(P.NanToNum(posinf=5.0), x).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "limit"), [("BesselI1e", 1 / (2 * np.pi)), ("BesselK1e", np.pi / 2)]
)
def test_scaled_bessel_functions_have_slopes_at_huge_arguments(name, limit):
    assert irc.grad(getattr(P, name)())(1e10) == pytest.approx(-np.sqrt(limit) / 2e15, 1e-4, 0)


def test_a_file_that_misnames_a_parameter_is_refused_when_it_is_lowered(tmp_path):
    call = 'unpack_call(core.CoreBessel, (x,), make_dict(("sort", "order"), ("ke", 1)))'
    write(parse(f"fn(x) {{ return {call} }}"), tmp_path / "f.mindir")
    with pytest.raises(irc.Error, match="kind"):
        irc.to_onnx(irc.load(tmp_path / "f.mindir"), np.ones(2))
