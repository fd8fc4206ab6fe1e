"""The options of a gradient or a training step, checked before any work is done."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from irc.core.spec import Spec
from irc.errors import ArgumentError, did_you_mean
from irc.support.files import StrPath

Patterns = str | Sequence[str]
LossFunction = Callable[..., Any]

LOSSES = ("cross-entropy", "causal-lm", "mse", "bce")
OPTIMIZERS = ("sgd", "adam", "adamw")
DEFAULT_ALPHA = 16
_PATTERNS = ("wrt", "freeze", "of", "keep", "stop", "no_decay", "lora")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each is the option of `irc grad` with the same name."""

    wrt: Sequence[str] = ()
    freeze: Sequence[str] = ()
    of: Sequence[str] = ()
    keep: Sequence[str] = ()
    stop: Sequence[str] = ()
    straight_through: bool = False
    loss: str | LossFunction | None = None
    inputs: Mapping[str, Spec] | None = None
    class_axis: int | None = None
    output_holds: str | None = None
    optimizer: str | None = None
    momentum: float | None = None
    betas: tuple[float, float] | None = None
    eps: float | None = None
    weight_decay: float | None = None
    no_decay: Sequence[str] = ()
    clip_norm: float | None = None
    lora: Sequence[str] = ()
    lora_rank: int = 8
    lora_alpha: float = DEFAULT_ALPHA
    classes: int | None = None
    train_mode: bool = False
    seed: int = 0
    rules: StrPath | Sequence[StrPath] | None = None
    remat: str = "none"
    convolutions: str = "fast"

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        """One pattern may stand for a list of them."""
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise ArgumentError(f"there is no option {name!r}{did_you_mean(name, known)}")
        listed = {k: [v] for k, v in keywords.items() if k in _PATTERNS and isinstance(v, str)}
        return cls(**{**keywords, **listed})

    def __post_init__(self) -> None:
        self._check_loss()
        if self.remat not in ("none", "auto"):
            raise ArgumentError(f"remat must be none or auto, got {self.remat!r}")
        if self.convolutions not in ("fast", "direct"):
            raise ArgumentError(f"convolutions must be fast or direct, got {self.convolutions!r}")
        self._check_optimizer()
        for name, least in {"lora_rank": 1, "classes": 1, "seed": 0}.items():
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, int | np.integer) and least <= value < 2**63
            ):
                raise ArgumentError(f"{name} must be an integer of {least} or more, got {value!r}")
        if not 0 < self.lora_alpha < math.inf:
            raise ArgumentError(f"lora_alpha must be positive, got {self.lora_alpha}")

    @property
    def has_own_loss(self) -> bool:
        """Whether the loss is a Python function, or names one as FILE.py:NAME."""
        return callable(self.loss) or ".py" in str(self.loss)

    @property
    def has_remat(self) -> bool:
        return self.remat == "auto"

    @property
    def has_fast_convolutions(self) -> bool:
        return self.convolutions == "fast"

    def _check_loss(self) -> None:
        if not (self.loss is None or self.loss in LOSSES or self.has_own_loss):
            raise ArgumentError(
                f"the loss must be one of {', '.join(LOSSES)} or FILE.py:NAME, got {self.loss!r}"
                + did_you_mean(str(self.loss), LOSSES)
            )
        if self.class_axis is not None and self.loss != "cross-entropy":
            raise ArgumentError("only cross-entropy has a class axis")
        if self.output_holds not in (None, "logits", "probabilities"):
            raise ArgumentError(
                f"an output holds logits or probabilities, not {self.output_holds!r}"
            )
        if self.output_holds and self.loss not in ("cross-entropy", "causal-lm", "bce"):
            raise ArgumentError("--output-holds is for cross-entropy, causal-lm and bce")
        if self.of and self.has_own_loss:
            raise ArgumentError("a loss written in Python picks its outputs itself: leave out --of")
        if not all(isinstance(spec, Spec) for spec in (self.inputs or {}).values()):
            raise ArgumentError("each input takes a type: an irc.Spec, or NAME:DTYPE:DIMS")

    def _check_optimizer(self) -> None:
        name = self.optimizer
        if self.clip_norm is not None and not 0 < self.clip_norm < math.inf:
            raise ArgumentError(f"the norm to clip to must be positive, got {self.clip_norm}")
        if name is None:
            settings = (self.momentum, self.betas, self.eps, self.weight_decay)
            if self.no_decay or any(setting is not None for setting in settings):
                raise ArgumentError("momentum, betas, eps and the weight decay need an optimizer")
            return
        if name not in OPTIMIZERS:
            hint = did_you_mean(str(name), OPTIMIZERS)
            raise ArgumentError(f"the optimizer must be sgd, adam or adamw, got {name!r}{hint}")
        for setting in ("betas", "eps") if name == "sgd" else ("momentum",):
            if getattr(self, setting) is not None:
                raise ArgumentError(f"{name} has no setting {setting}")
        if self.betas is not None and len(self.betas) != 2:
            raise ArgumentError(f"betas must be two numbers, got {self.betas}")
        if not all(0 <= rate < 1 for rate in (self.momentum or 0, *(self.betas or ()))):
            raise ArgumentError("momentum and betas must be at least 0 and less than 1")
        if not all(0 <= (value or 0) < math.inf for value in (self.eps, self.weight_decay)):
            raise ArgumentError("eps and the weight decay may not be negative")
