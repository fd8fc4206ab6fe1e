"""Files of format version 1, frozen. Never regenerate them: users have files like these."""

import shutil

import numpy as np
import pytest

import irc
from irc.ir.text import parse
from irc.mindir.reader import read
from irc.mindir.writer import to_bytes
from irc.ops.samples import samples_of
from irc.support import tree
from tests import paths

FROZEN = paths.DATA / "format-v1"


def text_of(name):
    return (FROZEN / f"{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["Scale_bprop", "model", "external", "constants"])
def test_a_frozen_file_reads_as_it_did(name):
    assert to_bytes(read(FROZEN / f"{name}.mindir")) == to_bytes(parse(text_of(name)))


@pytest.mark.parametrize("name", ["Scale_bprop", "model", "constants"])
def test_the_same_graph_still_gives_the_same_bytes(name):
    assert to_bytes(parse(text_of(name))) == (FROZEN / f"{name}.mindir").read_bytes()


def test_the_frozen_rule_runs():
    rule, x = irc.load(FROZEN / "Scale_bprop.mindir"), np.arange(6.0).reshape(2, 3)
    np.testing.assert_allclose(rule.bind(mode="sum", factor=2)(x, x, x)[0], [[30]])
    np.testing.assert_allclose(rule.bind(mode="mean", factor=2)(x, x, x)[0], x / 3 - 0.1)


@pytest.mark.parametrize("name", ["model", "external"])
def test_the_frozen_models_run(name):
    model, x = irc.load(FROZEN / f"{name}.mindir"), np.float32([[1, 0], [2, -1], [0, 4]])
    product = x @ np.float32([[1, 2], [3, 4.5]]).T
    np.testing.assert_allclose(model(x, np.array(True)), [product + [0.5, -0.5], product])
    np.testing.assert_allclose(model(x, np.array(False)), [2 * product, product])


@pytest.mark.slow
def test_every_rule_file_of_the_first_release_loads_and_gives_todays_gradient(tmp_path):
    shutil.unpack_archive(paths.DATA / "rules-format-v1.tar.xz", tmp_path, filter="data")
    files = sorted(tmp_path.glob("*_bprop.mindir"))
    assert len(files) == 412
    compared = 0
    for path in files:
        old, new = irc.load(path), irc.load(paths.GENERATED / path.name)
        if old.operator_class is None:  # a primitive's
            continue
        sample = samples_of(old.operator_class.name)[0]
        op, inputs = old.operator_class(**sample.attributes), sample.arguments()
        out = op(*inputs)
        if all(isinstance(y, np.ndarray) for y in tree.leaves(out)):
            pairs = zip(*(rule.bind(op)(*inputs, out, out) for rule in (old, new)), strict=True)
            for x, (a, b) in zip(inputs, pairs, strict=False):
                if isinstance(x, np.ndarray) and x.dtype == np.float64:
                    a, b = (np.asarray(0 if g is None else g) for g in (a, b))
                    np.testing.assert_allclose(a, b, 1e-5, 1e-6, err_msg=path.name)
                    compared += 1
    assert compared > 400
