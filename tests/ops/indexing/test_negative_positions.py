import numpy as np
import pytest

import irc
from irc import ops as P

X = np.float32([[1], [2], [3]])
CALLS = {
    "segment": lambda k: P.SparseSegmentMean()(X, np.arange(2), k),
    "segment gradient": lambda k: P.SparseSegmentMeanGrad()(X, np.arange(2), k, 3),
    "row": lambda k: P.SparseFillEmptyRows()(k[:, None], X[:2, 0], [3], X[0, 0]),
    "start": lambda k: P.SparseSlice()(np.int64([[0, 1]]), X[0], [3, 3], k, [2, 2]),
}


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
@pytest.mark.parametrize("name", CALLS)
def test_a_negative_position_is_refused_when_compiled_too(name, backend):
    call, good = CALLS[name], np.int64([0, 1])
    compiled = irc.compile(call, backend=backend)
    np.testing.assert_equal(compiled(good), call(good))
    with pytest.raises(irc.Error, match="may not be negative"):
        call(np.int64([-1, 1]))
    with pytest.raises(irc.Error, match=r"(?i)range|bounds"):
        compiled(np.int64([-1, 1]))


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_nth_element_does_not_count_from_the_end(backend):
    compiled = irc.compile(lambda n: P.NthElement()(X[:, 0], n), backend=backend)
    assert compiled(np.int64(1)) == 2
    with pytest.raises(irc.Error, match=r"(?i)range|bounds"):
        compiled(np.int64(-1))
