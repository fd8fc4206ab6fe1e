"""irc: a graph IR compiler for gradients.

Names load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module

from irc._version import __version__
from irc.errors import Error
from irc.support import providers

TYPE_CHECKING = False  # importing `typing` is a measurable part of start-up
if TYPE_CHECKING:
    from typing import Any

_HOMES = {
    "COOTensor": "irc.nn.sparse_values",
    "CSRTensor": "irc.nn.sparse_values",
    "MapTensor": "irc.nn.sparse_values",
    "Program": "irc.runtime.program",
    "Spec": "irc.core.spec",
    "Trainer": "irc.training.trainer",
    "add_sample": "irc.ops.samples",
    "bprop_getters": "irc.frontend.registry",
    "bprops": "irc.frontend.registry",
    "checkpoint": "irc.transforms.checkpoint",
    "compile": "irc.compiled",
    "constexpr": "irc.frontend.registry",
    "custom_vjp": "irc.transforms.custom_vjp",
    "derivative": "irc.transforms.jet",
    "function": "irc.runtime.function",
    "grad": "irc.transforms.api",
    "grad_model": "irc.training.gradient",
    "hessian": "irc.transforms.api",
    "jacobian": "irc.transforms.api",
    "jet": "irc.transforms.jet",
    "jvp": "irc.transforms.api",
    "load": "irc.storage",
    "operator": "irc.ops.base",
    "save": "irc.storage",
    "scan": "irc.transforms.scan",
    "stop_gradient": "irc.functional",
    "to_onnx": "irc.storage",
    "update_weights": "irc.training.write_back",
    "value_and_grad": "irc.transforms.api",
    "vjp": "irc.transforms.api",
    "vmap": "irc.transforms.api",
}
_FOREIGN = "irc.mindspore.rule_helpers"
_MODULES = ("functional", "ops")

__all__ = ["Error", "__version__", *_HOMES, *_MODULES]

providers.built_in_rules = lambda: import_module("irc.transforms.rules").Rules()
providers.foreign_function = lambda name: import_module(_FOREIGN).foreign_function(name)
providers.prepare_foreign = lambda module: import_module(_FOREIGN).prepare(module)


def __getattr__(name: str) -> "Any":
    if name not in _HOMES and name not in _MODULES:
        raise AttributeError(f"module 'irc' has no attribute {name!r}")
    import_module("irc.numpy")  # whoever is handed a traced array may pass it to NumPy
    if name in _MODULES:
        return import_module(f"irc.{name}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
