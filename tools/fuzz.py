"""Fuzz the MindIR reader, the text parser, the ONNX importer and the files of training.

    python tools/fuzz.py --count 100000 [--first N] [--seed N] [--jobs N] [FILE_OR_FOLDER...]

A refusal is the only exception allowed, and whatever is accepted must survive every view and
round trip. The targets `run-*` execute, lower and differentiate what loads. Input number N
depends only on N, the seed and the corpus. Findings are saved.
"""

import argparse
import functools
import io
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx

from irc import limits
from irc.commands.diff import compare, picture, report
from irc.commands.diff.outcome import Outcome
from irc.commands.show.json_form import to_json
from irc.commands.show.reading import read_any
from irc.commands.show.summary import summary_text
from irc.errors import Error, InternalError, prefixed
from irc.ir.nodes import Module
from irc.ir.text import parse, to_text
from irc.ir.text.tokens import Tokens
from irc.mindir.mind_ir_pb2 import ModelProto
from irc.mindir.reader import from_bytes
from irc.mindir.writer import to_bytes
from irc.ops.samples import samples_of
from irc.runtime.model import Model
from irc.runtime.program import Rule
from irc.storage import load, save
from irc.support import tree
from irc.support.array_files import read_arrays
from irc.support.mapped_arrays import open_arrays
from irc.training.dataset import checked_dataset
from irc.training.gradient import write_gradient
from irc.training.trainer import Trainer
from irc.training.write_back import update_weights

ROOT = Path(__file__).resolve().parent.parent
SLOW_SECONDS = 5
MEMORY_CAP = 3 * 2**30
TARGETS = ["mindir", "onnx", "text", "run-rule", "run-mindir", "run-onnx", "arrays"]
TARGETS += ["definition", "run-domains", "training-data", "checkpoint"]
LARGEST_SEED_FILE = 30_000

_INTEGERS = [0, 1, 2, 3, -1, -2, 7, 8, 9, 16, 17, 64, 255, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]
_FLOATS = [0.0, -0.0, 1.0, 0.1, math.nan, math.inf, -math.inf, 1e-45]
_STRINGS = [
    *["", " ", "fn", "self", "a:self", "P", "x.y", "ф", "`", '"', "\\", "\n", "\x1b[2J", "\0", "1"],
    *["Constant", "REF::", "REF::ClassType::", "REF::MetaFuncGraph::", "irc", "value", "shape"],
    *["Switch", "Partial", "MakeTuple", "getattr", "make_dict", "float32", "tuple", "complex"],
    *(f"REF::MetaFuncGraph::{name}" for name in ("pow", "negative", "unpack_call", "F.x", "Add")),
    *["../outside", "/outside", "location", "offset", "length"],
]
_WORDS = (
    '( ) [ ] { } , ; : = . ... - ** not is in fn return rule weight ? $w ` " `a` "\\x" 0 1e999 '
    "nan None token P builtin complex float32 bool_ uint8 bfloat16 complex64 float_bits Switch é"
).split()
RECORDS = ROOT / "tests" / "data" / "training"
MODEL = RECORDS / "accumulation.onnx"
_BATCH = {"x": np.ones((3, 4), "float32"), "labels": np.ones((3, 2))}
_VALUES = (None, True, -1, 0, 2, math.inf, 2**70, "", "x", "F16", "BF16", (), (2, 1), {"x": 0})


def _messages(root: Any) -> list[Any]:
    found = [root]
    for message in found:
        for field, value in message.ListFields():
            if field.message_type and not field.message_type.GetOptions().map_entry:
                found += [value] if hasattr(value, "ListFields") else list(value)
    return found


def _scalar(rng: random.Random, field: Any, messages: list[Any]) -> Any:
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        other = rng.choice(messages)  # a name from the file makes cycles and duplicates
        names = [value for _, value in other.ListFields() if isinstance(value, str)]
        text = rng.choice(names if names and rng.random() < 0.7 else _STRINGS)
        if field.name == "op_type" and rng.random() < 0.5:
            text = "REF::" + text
        return text if field.type == field.TYPE_STRING else text.encode()
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == field.TYPE_BOOL:
        return rng.random() < 0.5
    return rng.choice(_FLOATS if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) else _INTEGERS)


def mutate_fields(rng: random.Random, root: Any) -> None:
    """Set, clear, add, copy or swap one field anywhere in a protobuf message."""
    messages = _messages(root)
    message = rng.choice(messages)
    present = [field for field, _ in message.ListFields()]
    field = rng.choice(present if present and rng.random() < 0.75 else message.DESCRIPTOR.fields)
    value, roll = getattr(message, field.name), rng.random()
    is_repeated = hasattr(value, "append")
    try:
        if roll < 0.1 or (field.message_type and field.message_type.GetOptions().map_entry):
            message.ClearField(field.name)
        elif is_repeated and value and roll < 0.3:
            del value[rng.randrange(len(value))]
        elif field.message_type:
            alike = [other for other in messages if other.DESCRIPTOR is field.message_type]
            data = rng.choice(alike).SerializePartialToString() if alike else b""
            (value.add() if is_repeated else value).MergeFromString(data)
        elif not is_repeated:
            setattr(message, field.name, _scalar(rng, field, messages))
        elif value and roll < 0.5:
            value.reverse()
        elif value and roll < 0.8:
            value[rng.randrange(len(value))] = _scalar(rng, field, messages)
        else:
            value.append(_scalar(rng, field, messages))
    except ValueError:  # the number is out of the field's range
        pass


def mutate_bytes(rng: random.Random, data: bytes) -> bytes:
    at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 1, 2, 8])
    noise = bytes(rng.randrange(256) for _ in range(size))
    tail = rng.choice([noise + data[at + size :]] * 4 + [noise + data[at:], data[at + size :], b""])
    return data[:at] + tail


def mutate_file(rng: random.Random, data: bytes, schema: Any) -> bytes:
    if rng.random() < 0.2:
        return mutate_bytes(rng, data)
    model = schema.FromString(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        mutate_fields(rng, model)
    mutated: bytes = model.SerializePartialToString()
    return mutated


def mutate_text(rng: random.Random, text: str) -> str:
    tokens = [token for token in Tokens(text).items if token]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, start = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
        alike = [t for t in tokens if t[0].isalpha() == "".join(tokens[at : at + 1])[:1].isalpha()]
        inserted = [[rng.choice(_WORDS)], tokens[start : start + rng.randint(1, 6)], []]
        inserted += [[rng.choice(alike)]] * 3 if alike else []
        tokens[at : at + (rng.random() < 0.8)] = rng.choice(inserted)
    return " ".join(tokens)


def exercise(module: Module, original: Module) -> None:
    """Check what must hold of every module that a reader accepts."""
    text = to_text(module)
    assert text.replace("\n", "").isprintable(), "the text has control characters"
    json.loads(to_json(module))
    summary_text(module)
    outcome = Outcome("file", "changed", compare(original, module), module=module)
    assert not outcome.change.rows or outcome.change.hunks(), "a change has no line"
    for render in (report.as_text, report.as_json, report.as_markdown, picture.as_dot):
        render([outcome])
    try:
        parsed = parse(text)
    except Error as error:
        raise AssertionError(f"the text does not parse back: {error}") from error
    assert not compare(module, parsed).rows, "the text parses to another graph"
    try:
        data = to_bytes(module)
    except Error:  # an integer of more than 64 bits, say
        return
    try:
        from_bytes(data)
    except Error as error:
        raise AssertionError(f"the written file does not load: {error}") from error


@contextmanager
def may_refuse() -> Iterator[None]:
    """An error about the input is allowed. `Fuzzer.run` judges one that irc blames on itself."""
    try:
        yield
    except InternalError:
        raise
    except Error:
        pass


def _arguments(rng: random.Random, program: Any) -> tuple[Any, list[Any]]:
    """An operator, if the program is a rule, and arguments that the program accepts."""
    if isinstance(program, Model):
        shapes = ([n if type(n) is int else 2 for n in s.shape] for s in program.inputs.values())
        pairs = zip(shapes, program.inputs.values(), strict=True)
        return None, [np.ones(shape, spec.dtype) for shape, spec in pairs]
    if isinstance(program, Rule) and (cls := program.operator_class) and samples_of(cls.name):
        sample = rng.choice(samples_of(cls.name))
        op, inputs = cls(**sample.attributes), sample.arguments("float32")
        return op, [*inputs, *[op(*inputs)] * 2]
    return None, [np.ones((2, 2), "float32")] * len(program.parameters)


def execute(rng: random.Random, path: Path, original: Path) -> bool:
    """Run, lower and differentiate a changed file on its original's inputs. Say whether it ran."""
    try:
        op, args = _arguments(rng, load(original))
        program = load(path).bind(op)
    except Error:
        return False
    examples = [] if isinstance(program, Model) else args
    lowered = path.with_name("lowered" + rng.choice([".onnx", ".mindir"]))
    with patch.object(limits, "LOOP_STEPS", 200), warnings.catch_warnings(action="ignore"):
        with may_refuse():
            save(program, lowered, *examples)
        if isinstance(program, Model) and rng.random() < 0.3:
            with may_refuse():
                write_gradient(path, lowered)
        with may_refuse():
            tree.leaves(program(*args))
            return True
    return False


def mutate_gently(rng: random.Random, data: bytes, schema: Any, path: Path) -> None:
    """Write a mutation that loads, if a few tries find one: the others never get to run."""
    for _ in range(4):
        path.write_bytes(mutate_file(rng, data, schema))
        with may_refuse():
            load(path)
            return


def read_all(path: Path) -> bool:
    try:
        for loader in read_arrays(path).values():
            loader()
    except Error as error:
        assert str(error).startswith(str(path)), "the file is not named"
        return False
    return True


def _array_files() -> list[bytes]:
    buffers, x = [io.BytesIO() for _ in range(3)], np.arange(6.0).reshape(2, 3)
    np.save(buffers[0], x)
    np.savez(buffers[1], x=x, y=x > 1)
    np.savez_compressed(buffers[2], x=x)
    text = b'{"x": [[1, 2.5]], "y": {"dtype": "complex64", "shape": [1], "data": [[1, 2]]}}'
    return [*(buffer.getvalue() for buffer in buffers), text]


def _data_files() -> list[bytes]:
    plain, packed = io.BytesIO(), io.BytesIO()
    np.savez(plain, **_BATCH)  # type: ignore[arg-type]
    np.savez_compressed(packed, **_BATCH)  # type: ignore[arg-type]
    return [plain.getvalue(), packed.getvalue()]


def mutate_checkpoint(rng: random.Random) -> bytes:
    """A checkpoint with one value of its header, or of the JSON in its metadata, replaced."""
    data = (RECORDS / "checkpoint-v1.safetensors").read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    own = json.loads(header["__metadata__"]["irc.checkpoint"])
    place: dict[str, Any] = rng.choice([own, own, header, rng.choice(list(header.values()))])
    place[rng.choice(list(place))] = rng.choice(_VALUES)
    if place is own:
        header["__metadata__"]["irc.checkpoint"] = json.dumps(own)
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data[end:]


class TrainingFiles:
    """What `irc train` reads. Each method says whether the file was accepted."""

    def __init__(self) -> None:
        self._trainer = Trainer(MODEL, loss="mse", accumulate=2, threads=1)

    def read_data(self, path: Path) -> bool:
        trainer = self._trainer
        try:
            with ExitStack() as stack:
                found = open_arrays(path, stack)
                with prefixed(str(path)):
                    batch = checked_dataset(found, trainer.inputs, trainer.bounds).batch(0, 3)
        except Error as error:
            assert str(error).startswith(str(path)), "the file is not named"
            return False
        assert all(np.array_equal(batch[k], x) for k, x in _BATCH.items()), "damage went unseen"
        return True

    def restore(self, path: Path) -> bool:
        with may_refuse(), warnings.catch_warnings(action="ignore"):
            update_weights(MODEL, path, path.with_name("tuned.onnx"))
        try:
            self._trainer.restore(path)
        except Error as error:
            assert str(error).startswith(str(path)), "the file is not named"
            return False
        with may_refuse():
            self._trainer.step(**_BATCH)
        return True


_ON_ONNXRUNTIME = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
def ones(x):
    name = x.type.removeprefix("tensor(").removesuffix(")")
    shape = [n if type(n) is int else 2 for n in x.shape]
    return numpy.ones(shape, "float32" if name == "float" else name)
session.run(None, {x.name: ones(x) for x in session.get_inputs()})
"""


def _runs_on_onnxruntime(path: Path) -> bool:
    """In a process of its own, since a damaged model may crash it."""
    command = [sys.executable, "-c", _ON_ONNXRUNTIME, str(path)]
    return not subprocess.run(command, capture_output=True, timeout=60).returncode


def _run_target(path: Path, module: Module) -> str:
    if path.suffix == ".mindir":
        return "run-rule" if module.is_rule else "run-mindir"
    nodes = onnx.load(path, load_external_data=False).graph.node
    return "run-domains" if any(node.domain for node in nodes) else "run-onnx"


class Fuzzer:
    def __init__(self, corpus: Iterable[Path], scratch: Path) -> None:
        self.scratch = scratch
        self.last: bytes = b""  # the input being tried
        self.corpus: dict[str, list[tuple[bytes, Module]]] = {
            target: [] for target in ("mindir", "definition", "onnx", "text")
        }
        self.runnable: dict[str, list[Path]] = {}
        for path in corpus:
            module = read_any(path)
            if module.defines:  # which irc only reads; there are too many to share a target
                self.corpus["definition"].append((path.read_bytes(), module))
                continue
            self.runnable.setdefault(_run_target(path, module), []).append(path)
            self.corpus[path.suffix[1:]].append((path.read_bytes(), module))
            self.corpus["text"].append((to_text(module).encode(), module))
        self.targets = [target for target, seeds in self.corpus.items() if seeds]
        self.targets += [*self.runnable, "arrays", "training-data", "checkpoint"]

    @functools.cached_property
    def _training(self) -> TrainingFiles:
        return TrainingFiles()

    def _execute(self, rng: random.Random, target: str, path: Path) -> bool:
        seeds = self.runnable[target]
        (original,) = rng.choices(seeds, [seed.stat().st_size ** -0.5 for seed in seeds])
        schema = onnx.ModelProto if original.suffix == ".onnx" else ModelProto
        try:
            mutate_gently(rng, original.read_bytes(), schema, path)
            return execute(rng, path, original)
        finally:
            self.last = path.read_bytes()

    def run(self, rng: random.Random, target: str) -> bool:
        """Try one input, and say whether it was accepted. Any exception is a finding."""
        path = self.scratch / f"input.{target}"
        try:
            return self._try(rng, target, path)
        except InternalError:
            if _runs_on_onnxruntime(path):
                raise
            return False

    def _try(self, rng: random.Random, target: str, path: Path) -> bool:
        if target in self.runnable:
            return self._execute(rng, target, path)
        if target == "arrays":
            self.last = mutate_bytes(rng, rng.choice(_array_files()))
            path.write_bytes(self.last)
            return read_all(path)
        if target == "training-data":
            self.last = mutate_bytes(rng, rng.choice(_data_files()))
            path.write_bytes(self.last)
            return self._training.read_data(path)
        if target == "checkpoint":
            self.last = mutate_checkpoint(rng)
            self.last = mutate_bytes(rng, self.last) if rng.random() < 0.3 else self.last
            path.write_bytes(self.last)
            return self._training.restore(path)
        seeds = self.corpus[target]  # each gets the same share of time, not of inputs
        ((data, original),) = rng.choices(seeds, [1 / len(data) for data, _ in seeds])
        read: Callable[[Path], Module] = read_any
        if target == "text":
            self.last = mutate_text(rng, data.decode()).encode()
            read = lambda _: parse(self.last.decode())  # noqa: E731
        else:
            self.last = mutate_file(rng, data, onnx.ModelProto if target == "onnx" else ModelProto)
            path.write_bytes(self.last)
            with may_refuse():
                load(path)  # the importers, which interpret what `read_any` only lists
        try:
            module = read(path)
        except Error as error:
            assert target == "text" or str(error).startswith(str(path)), "the file is not named"
            assert str(error).isprintable(), "the message has control characters"
            return False
        exercise(module, original)
        return True


def corpus_files(places: Iterable[Path]) -> list[Path]:
    files = (
        f for place in places for f in (sorted(place.rglob("*")) if place.is_dir() else [place])
    )
    graphs = (file for file in files if file.suffix in (".mindir", ".onnx"))
    alone = (file for file in graphs if not file.with_name(f"{file.stem}_variables").exists())
    return [file for file in alone if file.stat().st_size <= LARGEST_SEED_FILE]


def fuzz(
    options: argparse.Namespace, numbers: range
) -> tuple[Counter[tuple[str, str]], Counter[str]]:
    """The counts of each target's results, and of each kind of finding."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    tally: Counter[tuple[str, str]] = Counter()
    findings: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        places = options.corpus or [ROOT / "tests" / "data", ROOT / "generated"]
        fuzzer = Fuzzer(corpus_files(places), Path(scratch))
        targets = options.target or fuzzer.targets
        for number in numbers:
            target, started = targets[number % len(targets)], time.process_time()
            try:
                accepted = fuzzer.run(random.Random(f"{options.seed}/{number}"), target)
                assert time.process_time() - started < SLOW_SECONDS, "it took too long"
                tally[target, "accepted" if accepted else "refused"] += 1
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                kind = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
                findings[kind] += 1
                if findings[kind] <= 3:
                    saved = options.findings / f"{options.seed}-{number}.{target}"
                    saved.parent.mkdir(parents=True, exist_ok=True)
                    saved.write_bytes(fuzzer.last)
                    print(f"{saved}: {kind}: {str(error)[:160]!r}", flush=True)
    return tally, findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="*", type=Path, help="default: tests/data and generated")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", choices=TARGETS, action="append")
    parser.add_argument("--findings", type=Path, default=ROOT / "build" / "fuzz")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    options = parser.parse_args()
    ends = [options.first + options.count * k // options.jobs for k in range(options.jobs + 1)]
    shares = itertools.starmap(range, itertools.pairwise(ends))
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(pool.map(functools.partial(fuzz, options), shares))
    tally = sum((own for own, _ in results), Counter[tuple[str, str]]())
    findings = sum((own for _, own in results), Counter[str]())
    for (target, result), count in sorted(tally.items()):
        print(f"{target:15}{result:9}{count:9,}")
    print(f"{options.count:,} inputs, {findings.total()} findings of {len(findings)} kinds")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
