"""The operators of ai.onnx.ml that scikit-learn's preprocessing and linear models become.

A linear model's coefficients are attributes in the file. `hoisting` makes them inputs, so that they
can be trained.
"""

from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.core.primitives import fused
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.normalization import to_unit_norm
from irc.onnx.importer.registry import ML, choose, no_strings, onnx_op

Floats = tuple[float, ...]


def _floats(x: Tensor | Floats) -> Tensor:
    return core.cast(x if isinstance(x, Tensor) else np.array(x), dtypes.FLOAT32)


@onnx_op("Scaler", domain=ML)
def scaler(x: Tensor, *, offset: Floats = (0.0,), scale: Floats = (1.0,)) -> Tensor:
    return _floats((x - _floats(offset)) * _floats(scale))


@onnx_op("Normalizer", domain=ML)
def normalizer(x: Tensor, *, norm: str = "MAX") -> Tensor:
    x = _floats(x)
    if p := choose({"MAX": 0, "L1": 1, "L2": 2}, norm, "norm"):
        return to_unit_norm(x, p, -1)
    largest = core.reduce_max(x, -1, keepdims=True)
    return x / core.where(largest == 0, 1, largest)


@onnx_op("Imputer", domain=ML)
def imputer(
    x: Tensor,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: tuple[int, ...] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    missing = replaced_value_float if imputed_value_floats else replaced_value_int64
    fill = core.cast(np.array(imputed_value_floats or imputed_value_int64s), x.dtype)
    return core.where(core.isnan(x) if np.isnan(missing) else x == missing, fill, x)


@onnx_op("Binarizer", domain=ML)
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return core.cast(x > threshold, x.dtype)


@onnx_op("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    picked = core.take(x, core.reshape(indices, indices.size), -1)
    return core.expand_dims(picked, 0) if x.ndim == 1 else picked


@onnx_op("ZipMap", domain=ML)
def zip_map(
    scores: Tensor, *, classlabels_int64s: Any = None, classlabels_strings: Any = None
) -> Tensor:
    """The scores stay an array, with a column for each label, and do not become dictionaries."""
    return scores


def _scores(x: Tensor, coefficients: Tensor, intercepts: Tensor | None) -> Tensor:
    rows = _floats(core.expand_dims(x, 0) if x.ndim == 1 else x)
    y = rows @ core.transpose(core.reshape(coefficients, (-1, rows.shape[-1])))
    return y if intercepts is None else y + intercepts


def _transformed(scores: Tensor, name: str) -> Tensor:
    if name not in ("NONE", "SOFTMAX", "LOGISTIC"):
        raise UnsupportedError(f"the post_transform {name!r} is not supported")
    if name == "NONE":
        return scores
    return fused.softmax(scores, -1) if name == "SOFTMAX" else core.sigmoid(scores)


@onnx_op("LinearRegressor", domain=ML)
def linear_regressor(
    x: Tensor,
    coefficients: Tensor,
    intercepts: Tensor | None = None,
    *,
    post_transform: str = "NONE",
    targets: int = 1,
) -> Tensor:
    if targets == 1 and post_transform != "NONE":
        raise UnsupportedError("a post_transform of a single target is not supported")
    return _transformed(_scores(x, coefficients, intercepts), post_transform)


@onnx_op("LinearClassifier", domain=ML)
def linear_classifier(
    x: Tensor,
    coefficients: Tensor,
    intercepts: Tensor | None = None,
    *,
    classlabels_ints: tuple[int, ...] = (),
    classlabels_strings: tuple[str, ...] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> tuple[Any, Tensor]:
    scores, count = (
        _scores(x, coefficients, intercepts),
        len(classlabels_ints or classlabels_strings),
    )
    if scores.shape[1] == 1:
        raise UnsupportedError("it needs a row of coefficients for each class, and has one")
    if scores.shape[1] != count:
        raise ArgumentError(f"it has {count} labels for {scores.shape[1]} classes")
    labels = np.array(classlabels_ints, dtypes.INT64)
    best = no_strings() if classlabels_strings else core.take(labels, core.argmax(scores, 1))
    return best, _transformed(scores, post_transform)
