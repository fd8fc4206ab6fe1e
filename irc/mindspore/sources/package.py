"""The `mindspore` package as rule sources see it. None of its modules enters `sys.modules`."""

import math
from collections.abc import Callable
from types import ModuleType

from irc import dtypes
from irc.frontend import registry
from irc.ir.builtins import STRUCTURAL
from irc.ir.nodes import Builtin, Class
from irc.mindspore import names
from irc.mindspore.rule_helpers import HELPERS
from irc.mindspore.sources import classes, functions
from irc.ops.index import FAMILY_OF

NATIVE = "mindspore:"  # starts a builtin that stands for MindSpore's own function
_OPERATIONS = "ops.operations"
_CONSTEXPR_UTILS = "ops.composite.multitype_ops._constexpr_utils"
_SOURCE_FOLDERS = ("_grad", "_grad_experimental")
_DTYPES = {("bool_" if d == dtypes.BOOL else d.name): d for d in dtypes.SUPPORTED}
_ALIASES = {"numpy.array_ops": "numpy", "ops": "ops.functional", "ops.function": "ops.functional"}
_MODULES = """
    common common.dtype common.sparse_tensor common.tensor communication communication.management
    context nn numpy numpy.array_ops ops ops._constants ops._grad ops._grad.grad_base
    ops._grad.grad_math_ops ops._grad_experimental ops._register_for_op ops._utils ops._utils.utils
    ops.composite ops.composite.multitype_ops ops.composite.multitype_ops._constexpr_utils
    ops.composite.multitype_ops.zeros_like_impl ops.function ops.functional ops.operations
    ops.primitive parallel parallel._utils
""".split()


class _Unloadable:
    """A name that MindSpore's loader has no form for, or an instance of such a class."""

    def __init__(self, name: str) -> None:
        self.ir_constant = Builtin(f"{NATIVE}{name}")

    def __call__(self, *args: object, **keywords: object) -> "_Unloadable":
        return self


class StandIns:
    """For irc's files, a function's stand-in is compiled in. For MindSpore's, it is only named."""

    name = "mindspore"

    def __init__(self, device_target: str = "CPU", is_native: bool = False) -> None:
        self._is_native = is_native
        self._registries = {
            "bprops": classes.RuleRegistry(registry.bprops),
            "bprop_getters": classes.RuleRegistry(registry.bprop_getters),
        }
        self._values = self._fixed_values(device_target)

    def own_names(self, name: str) -> list[str]:
        """Where a folder of sources may hold its own version of a module of `ops/_grad`."""
        parts = name.split(".")[1:]
        if len(parts) < 2 or parts[0] != "ops" or parts[1] not in _SOURCE_FOLDERS:
            return []
        return [".".join(parts[1:]), *(parts[2:3] if parts[1] == "_grad" else [])]

    def package_of(self, folder_name: str) -> str | None:
        return f"mindspore.ops.{folder_name}" if folder_name in _SOURCE_FOLDERS else None

    def adapt(self, module: ModuleType) -> None:
        """A folder's own `grad_base` makes registries, which must be irc's to be exported."""
        if module.__name__.endswith(".grad_base"):
            vars(module).update(self._registries)

    def module(self, name: str) -> ModuleType:
        path = name.partition(".")[2]
        if path and not _is_module(path):
            raise ModuleNotFoundError(f"irc has no stand-in for {name}", name=name)
        module = ModuleType(name)
        vars(module)["__getattr__"] = lambda key: self._attribute(path, key)
        return module

    def _attribute(self, path: str, key: str) -> object:
        inner = "common.dtype" if (path, key) == ("", "dtype") else f"{path}.{key}".lstrip(".")
        if _is_module(inner):
            return self.module(f"mindspore.{inner}")
        found = None if key.startswith("__") else self._find(path, key)
        if found is None:
            raise AttributeError(f"irc has no stand-in for mindspore.{inner}")
        return found

    def _find(self, path: str, key: str) -> object:
        if key in self._values.get(path, {}):
            return self._values[path][key]
        if path == "ops" or path.startswith(_OPERATIONS):
            if key in ("IsSubClass", "IsInstance", "issubclass_"):
                return self._for_irc_only(key, functions.STAND_INS[key])
            is_function = path == "ops" and key[:1].islower()
            if not is_function and (key in names.class_paths() or key in FAMILY_OF):
                return classes.operator_class(key)
        listed = names.functions(f"mindspore.{_ALIASES.get(path, path)}")
        return self._function(listed[key]) if key in listed else None

    def _function(self, function: names.Function) -> object:
        has_stand_in = function.name in functions.STAND_INS and not self._is_native
        if function.kind == "operator" and not has_stand_in:
            return classes.operator_class(function.instance_of)()
        name = function.instance_of or function.name
        if name in STRUCTURAL:
            return Builtin(name)
        if self._is_native:
            return Builtin(f"{NATIVE}{function.module}.{function.name}")
        if function.module == "mindspore.numpy":  # whose other functions differ from `ops`'s
            return functions.STAND_INS[name] if name in ("where", "arange", "matmul") else None
        if name in functions.STAND_INS:
            return functions.STAND_INS[name]
        if name in HELPERS:
            return Builtin(name)
        if name in functions.OPERATOR_OF:
            return classes.Primitive(functions.OPERATOR_OF[name])
        return classes.Primitive(name) if function.kind == "primitive" else None

    def _for_irc_only(self, name: str, value: object) -> object:
        return _Unloadable(name) if self._is_native else value

    def _fixed_values(self, device_target: str) -> dict[str, dict[str, object]]:
        """The names that `names.json` does not describe, by module."""
        own = self._for_irc_only
        kinds = {key: own(f"dtype.{key}", kind) for key, kind in functions.TYPE_KINDS.items()}
        tensor = {"Tensor": classes.Tensor}
        zeros_like = {
            "zeros_like": Builtin("zeros_like")
            if self._is_native
            else functions.STAND_INS["zeros_like"]
        }
        context = {
            "get_context": _context_reader(device_target),
            "GRAPH_MODE": 0,
            "PYNATIVE_MODE": 1,
        }
        group = {key: own(key, Builtin(key)) for key in ("get_rank", "get_group_size")}
        primitive = {
            **dict.fromkeys(
                ["Primitive", "PrimitiveWithInfer", "PrimitiveWithCheck"], classes.Primitive
            ),
            **dict.fromkeys(["constexpr", "_primexpr"], _constexpr),
            "prim_attr_register": classes.prim_attr_register,
        }
        sparse = {
            "RowTensorInner": self._find_listed("make_row_tensor_inner"),
            "RowTensor": self._find_listed("make_row_tensor_inner"),
            "COOTensor": self._find_listed("make_coo_tensor"),
            "CSRTensor": self._find_listed("make_csr_tensor"),
        }
        composite = {
            name: own(name, Class(name))
            for name in ("HyperMap", "Map", "MultitypeFuncGraph", "GradOperation")
        }
        gradients = {
            name: Builtin(f"{NATIVE}mindspore.ops._grad.grad_math_ops.{name}")
            if self._is_native
            else functions.STAND_INS[name]
            for name in ("binop_grad_common", "_sum_grad")
        }
        return {
            "": _DTYPES | kinds | tensor | context | sparse,
            "common": _DTYPES | tensor | sparse,
            "common.dtype": _DTYPES | kinds,
            "common.sparse_tensor": sparse,
            "common.tensor": {**tensor},
            "communication": {**group},
            "communication.management": {**group},
            "context": context,
            "nn": {
                "MatMul": own("nn.MatMul", functions.matmul_cell),
                "LGamma": classes.operator_class("Lgamma"),
            },
            "numpy": {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan},
            "ops": tensor | primitive | composite | {"ReduceOp": classes.ReduceOp},
            "ops._constants": {
                f"k{name}": name
                for name in ("ScalarPow", "ScalarUadd", "ScalarUsub", "TupleGetItem")
            },
            "ops._grad.grad_base": {
                **self._registries,
                "taylor_fprop_getters": classes.Registry(),
                "taylor_fprops": classes.Registry(),
            },
            "ops._grad.grad_math_ops": gradients,
            "ops._register_for_op": {"Registry": classes.Registry},
            "ops.composite": zeros_like | composite,
            "ops.composite.multitype_ops": zeros_like,
            "ops.composite.multitype_ops.zeros_like_impl": zeros_like,
            "ops.operations": {"ReduceOp": classes.ReduceOp},
            "ops.operations.comm_ops": {"ReduceOp": classes.ReduceOp},
            "ops.primitive": primitive,
            "parallel._utils": {
                "_get_enable_parallel_optimizer": _switched_off,
                "_get_grad_accumulation_shard": _switched_on,
            },
        }

    def _find_listed(self, name: str) -> object:
        return self._function(names.functions(names.FUNCTIONAL)[name])


def _is_module(path: str) -> bool:
    parent, _, last = path.rpartition(".")
    return path in _MODULES or (parent == _OPERATIONS and last.endswith("_ops"))


def _constexpr(fn: Callable[..., object] | None = None, **options: object) -> object:
    """A helper on constants is compiled like any other, whatever its options."""
    return registry.constexpr if fn is None else fn


_constexpr.is_marker = True  # type: ignore[attr-defined]


def _context_reader(device_target: str) -> Callable[[str], object]:
    def get_context(key: str) -> object:
        if key == "device_target":
            return device_target
        if key == "mode":
            return 0
        raise KeyError(f"irc's stand-in for get_context does not know {key!r}")

    return get_context


def _switched_off() -> bool:
    return False


def _switched_on() -> bool:
    return True
