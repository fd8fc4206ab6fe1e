"""Print the tables of docs/performance.md. Each result is checked against a peer's first."""

import argparse
import itertools
import shutil
import statistics
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks import architectures, trainer
from benchmarks.measure import IRC, apart, print_table, process
from benchmarks.workloads import NETWORKS

ROOT = Path(__file__).parent.parent
TRAINING, SCALING = "benchmarks.training", "benchmarks.scaling"
TABLES = ["architectures", "step", "trainer", "compiler", "scaling"]
TIMED_ONCE_SECONDS = 45


def step_rows(folder, peers):
    for name in NETWORKS:
        process([*IRC, "grad", folder / f"{name}.onnx", "-o", folder / f"{name}_grad.onnx"])
        (seconds, *one), _ = apart(TRAINING, "ratios", folder, name, 1, ["torch", "irc", *peers])
        (_, two), _ = apart(TRAINING, "ratios", folder, name, 2, ["torch", "irc"], threads=2)
        peaks = [apart(TRAINING, "run_a_few", folder, name, who)[1] for who in ("irc", "torch")]
        memory = " / ".join(f"{cost.mebibytes:.0f}" for cost in peaks)
        yield name, 1e3 * seconds, *one, two, memory


def export_rows(folder):
    project = folder / "project"
    shutil.copytree(ROOT / "bprop_defs", project / "bprop_defs")
    export = [*IRC, "export", "--defs", project / "bprop_defs", "--out", project / "generated"]
    jobs = {
        "`irc export`, nothing to do": (export, 9),
        "`irc --help`": ([*IRC, "--help"], 9),
        "`irc export --force`": ([*export, "--force"], 3),
    }
    process(export)
    for job, (command, runs) in jobs.items():
        pairs = [
            (process(command), process([sys.executable, "-c", "import click"])) for _ in range(runs)
        ]
        ratio = statistics.median(ours.seconds / base.seconds for ours, base in pairs)
        seconds, peak, _ = sorted(ours for ours, _ in pairs)[runs // 2]
        yield job, seconds, f"{ratio:.2f} of `import click`", f"{peak:.0f}"


def compiler_rows(folder, minilm):
    yield from export_rows(folder)
    (ours, cost), (theirs, _) = (
        apart(TRAINING, "first_gradient", folder, "transformer", who)
        for who in ("irc.compile", "jax.jit")
    )
    ratio, peak = ours / theirs, f"{cost.mebibytes:.0f}"
    yield "First transformer gradient", ours, f"{ratio:.2f} of jax.jit", peak
    for name in ("small", "mlp"):
        (base, ratio), _ = apart(TRAINING, "ratios", folder, name, 1, ["autograd", "irc numpy"])
        seconds = f"{base * ratio:.5f}"
        yield f"NumPy step, {name}", seconds, f"{ratio:.2f} of autograd", ""
    if minilm:
        seconds, peak, _ = process([*IRC, "grad", minilm, "-o", folder / "minilm_grad.onnx"])
        yield "`irc grad`, all-MiniLM-L6-v2", seconds, "", f"{peak:.0f}"


def median_costs(run, models):
    """Seconds and MiB for each model. They take turns, so that a busy spell slows them all."""
    runs = [[run(model)[:2]] for model in models]
    for _ in range(4):
        for model, costs in zip(models, runs, strict=True):
            if costs[0][0] < TIMED_ONCE_SECONDS:
                costs.append(run(model)[:2])
    return [statistics.median_low(costs) for costs in runs]


def scaling_rows(folder, sizes):
    models, out = [folder / f"chain{nodes}.onnx" for nodes in sizes], folder / "out.onnx"
    for model, nodes in zip(models, sizes, strict=True):
        apart(SCALING, "write_chain", model, nodes)

    def loaded(model):
        seconds, cost = apart(SCALING, "load_seconds", model)
        return cost._replace(seconds=seconds)

    jobs = {
        "`irc grad`": lambda model: process([*IRC, "grad", model, "-o", out]),
        "`irc lower`": lambda model: process([*IRC, "lower", model, "-o", out]),
        "`irc show`": lambda model: process([*IRC, "show", model]),
        "`irc.load`": loaded,
    }
    for job, run in jobs.items():
        costs = median_costs(run, models)
        growth = max(b[k] / a[k] for a, b in itertools.pairwise(costs) for k in (0, 1))
        cells = (f"{seconds:.2f} s, {peak:.0f} MiB" for seconds, peak in costs)
        yield job, *cells, growth


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=TABLES, help="one table")
    parser.add_argument("--full", action="store_true", help="add torch.compile and 300,000 nodes")
    parser.add_argument("--minilm", type=Path, help="all-MiniLM-L6-v2's model.onnx, to add its row")
    options = parser.parse_args()
    tables = [options.only] if options.only else TABLES
    missing = [peer for peer in ("torch", "jax", "autograd") if not find_spec(peer)]
    if missing and tables != ["scaling"]:
        parser.error(f"{', '.join(missing)} must be installed: pip install -e '.[bench]'")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for workload in NETWORKS:
            apart(TRAINING, "write_model", folder, workload)
        if "architectures" in tables:
            architectures.print_table(folder, options.full)
        if "step" in tables:
            peers = ["jax.jit", "torch.compile"] if options.full else ["jax.jit"]
            header = ["Workload", "torch, ms", "irc", *peers, "irc, 2 threads"]
            title = "A training step of small networks, as time over PyTorch eager's"
            print_table(title, [*header, "Peak MiB, irc / torch"], step_rows(folder, peers))
        if "trainer" in tables:
            trainer.print_tables(folder)
        if "compiler" in tables:
            header = ["Job", "Seconds", "Ratio", "Peak MiB"]
            print_table("The compiler", header, compiler_rows(folder, options.minilm))
        if "scaling" in tables:
            sizes = [3_000, 30_000, 300_000] if options.full else [3_000, 30_000]
            header = ["Job", *(f"{nodes:,} nodes" for nodes in sizes), "Worst growth"]
            print_table("Ten times the nodes", header, scaling_rows(folder, sizes))


if __name__ == "__main__":
    main()
