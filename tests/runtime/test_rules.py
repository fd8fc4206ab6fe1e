import numpy as np
import pytest

import irc
from irc.ir.text.parser import parse
from irc.mindir.writer import write

DOUT = np.float32([1, 2, 3])


@pytest.mark.parametrize(
    ("result", "expected"), [("(dout, None)", (DOUT,)), ("dout", DOUT), ("None", None)]
)
def test_leaving_out_an_optional_input_drops_only_its_gradient(tmp_path, result, expected):
    path = tmp_path / "Dropout_bprop.mindir"
    write(parse(f"rule Dropout\nfn(x, step, out, dout) {{\n  return {result}\n}}\n"), path)
    got = irc.load(path)(DOUT, DOUT, DOUT)
    assert type(got) is type(expected)
    np.testing.assert_equal(got, expected)
