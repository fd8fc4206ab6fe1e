"""Say why operators have no definition: `python tools/why_kernel.py [OPERATOR...]`.

It compiles the operators, or all of them, and prints each error that made a required kernel.
"""

import sys

from irc.definitions.build import Builder
from irc.definitions.references import References
from irc.ops.base import operator_class, operators
from irc.support.gc_pause import gc_paused


def main() -> int:
    names = {operator_class(name).name for name in sys.argv[1:]} or set(operators())
    builder = Builder()
    with gc_paused():
        builder.reach(References(names))
    faulty = [found for found in builder.definitions() if found.faults]
    for definition in faulty:
        print(f"{definition.name}: " + "\n".join(definition.faults))
    return int(bool(faulty))


if __name__ == "__main__":
    sys.exit(main())
