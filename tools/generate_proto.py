"""Regenerate irc/mindir/mind_ir_pb2.py from proto/mind_ir.proto. Needs grpcio-tools.

protoc's own Python output registers `mind_ir` in the process-wide descriptor pool, where it clashes
with MindSpore's, and it pins a protobuf version. So protoc only parses the schema here, and the
module builds its classes in a pool of its own.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "irc" / "mindir" / "mind_ir_pb2.py"

TEMPLATE = '''\
"""Generated from proto/mind_ir.proto by tools/generate_proto.py. Do not edit."""

from typing import Any

from google.protobuf import descriptor_pool, message_factory

SCHEMA = (
{schema}
)

_pool = descriptor_pool.DescriptorPool()
_pool.AddSerializedFile(SCHEMA)


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName("mind_ir." + name))


{classes}
'''


def render() -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "schema.pb"
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--descriptor_set_out={output}"]
        subprocess.run([*protoc, "-I.", "mind_ir.proto"], cwd=ROOT / "proto", check=True)
        (schema,) = FileDescriptorSet.FromString(output.read_bytes()).file
    data = schema.SerializeToString(deterministic=True)
    return TEMPLATE.format(
        schema="\n".join(f"    {data[at : at + 32]!r}" for at in range(0, len(data), 32)),
        classes="\n".join(f'{m.name} = _message("{m.name}")' for m in schema.message_type),
    )


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8", newline="\n")
