"""ONNX's operators, a module to a family. Importing this package fills the table."""

import pkgutil
from importlib import import_module

from irc.onnx.importer.registry import OPERATORS

__all__ = ["OPERATORS"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
