"""Times the machine, TensorBro and its peers in one run: `python -m benchmarks --data PATH`."""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks import ours, peers
from benchmarks.ours import History

REFERENCE_GFLOPS = 180  # throughputs are also given scaled to a machine of this speed
THROUGHPUT_MINUTES = 1.0


def measure(source: str, minutes: float, out: Path, peer_names: list[str]) -> dict[str, object]:
    fixed, default = out / "benchmark", out / "default"
    for workspace in (fixed, default, out / "data"):
        shutil.rmtree(workspace, ignore_errors=True)
    gflops = ours.matmul_gflops()
    rows = {"Matrix product, GFLOP/s": f"{gflops:.0f}"}
    rows["`python data.py`, s"] = f"{ours.seconds_to_prepare(out / 'data', source):.1f}"

    def throughput(history: History) -> str:
        rate = history[-1]["pairs"] / history[-1]["seconds"]
        return f"{rate:,.0f} ({rate * REFERENCE_GFLOPS / gflops:.0f} at {REFERENCE_GFLOPS} GFLOP/s)"

    run = ours.train(fixed, THROUGHPUT_MINUTES, "--data", source, "--preset", "benchmark")
    rows["Pairs/s, 3×256: TensorBro"] = throughput(run.history)
    rows["Peak memory, 3×256, GB"] = f"{run.gigabytes:.2f}"
    run = ours.train(default, minutes, "--data", source)
    last = run.history[-1]
    rows["Launch to first step, data not yet prepared, s"] = f"{run.first_step:.1f}"
    rows["Peak memory, default model, GB"] = f"{run.gigabytes:.2f}"
    rows["Training time spent making batches"] = f"{last['batch_seconds'] / last['seconds']:.1%}"
    rows |= ours.chat_times(default)

    curves = {"TensorBro": run.history}
    for name in peer_names:
        if python := peers.install(name, out / "environments"):
            history = peers.train(name, python, fixed, "benchmark", THROUGHPUT_MINUTES / 2)
            rows[f"Pairs/s, 3×256: {name}"] = throughput(history)
            curves[name] = peers.train(name, python, default, None, minutes)
        else:
            rows[f"Pairs/s, 3×256: {name}"] = "did not install"
    for name, history in curves.items():
        best = min(history, key=lambda line: line["valid_perplexity"])
        rows[f"Perplexity (bits/char) in {minutes:g} min: {name}"] = (
            f"{best['valid_perplexity']:.1f} ({best['valid_bits_per_char']:.3f})"
        )
    theirs = [line["valid_perplexity"] for n in peer_names for line in curves.get(n, [])]
    if theirs:
        short = ours.race(default, min(theirs), [minutes / part for part in (32, 16, 8, 4, 2)])
        if short:
            curves["TensorBro, short budget"] = short
        reached = f"{short[-1]['seconds']:.0f}" if short else "not within half the time"
        rows["Time to the best peer's perplexity, s"] = reached
    plot(curves, out / "perplexity.png")
    print("| Measure | Result |\n|---|---|")
    print(*(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")
    return {"rows": rows, "curves": curves}


def plot(curves: dict[str, History], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, history in curves.items():
        points = [(line["seconds"], line["valid_perplexity"]) for line in history]
        axes.plot(*zip(*points, strict=True), marker="o", label=name)
    axes.set(xlabel="seconds of training", ylabel="validation perplexity", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the corpus, as for data.py")
    parser.add_argument("--minutes", type=float, default=5, help="of training for each system")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=list(peers.PEERS))
    arguments = parser.parse_args()
    if not arguments.data.exists():
        parser.error(f"{arguments.data} does not exist")
    out = arguments.out.resolve() / "tensorbro-benchmark"
    results = measure(str(arguments.data.resolve()), arguments.minutes, out, arguments.peers)
    (out / "results.json").write_text(json.dumps(results, indent=1))
    print(f"\nThe plot and the raw figures are in {out}.")


if __name__ == "__main__":
    main()
