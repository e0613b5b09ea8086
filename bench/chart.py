"""Draw the README's chart from what race.py printed.

for suite in start models compiled kernels sparse overhead; do python bench/race.py $suite; done > race.txt
python -m bench.chart race.txt docs/speed.svg
"""

from __future__ import annotations

import argparse
import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

TITLES = {
    "start": "start and one step", "models": "training and decoding", "compiled": "compiled",
    "kernels": "large kernels", "sparse": "sparse kernels", "overhead": "calls on tiny tensors",
}  # fmt: skip
TICKS = (0.5, 1, 2, 4, 8, 16, 32, 64)
# These read on light and on dark pages.
INK, FASTER, SLOWER = "#808080", "#2f81f7", "#e5534b"


def ratios_by_suite(text: str) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    ratios: list[float] = []
    for line in text.splitlines():
        if match := re.search(r" us +([\d.]+)x$", line):
            ratios.append(float(match[1]))
        elif match := re.match(r"(\w+): [\d.]+x PyTorch", line):
            found[match[1]], ratios = ratios, []
    return found


def draw(suites: dict[str, list[float]], path: Path) -> None:
    colours = dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK)
    plt.rcParams.update({**colours, "svg.fonttype": "none", "svg.hashsalt": "jittensor"})
    figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
    for row, ratios in enumerate(suites.values()):
        mean = statistics.geometric_mean(ratios)
        axes.scatter(ratios, [row] * len(ratios), c=[FASTER if each >= 1 else SLOWER for each in ratios], alpha=0.6)
        axes.plot([mean] * 2, [row - 0.25, row + 0.25], color=INK)
        axes.annotate(f"{mean:.1f}x", (mean, row - 0.3), ha="center", fontsize=9)
    axes.axvline(1, color=INK, linewidth=0.8, linestyle=":")
    axes.set(xscale="log", ylim=(len(suites) - 0.5, -0.8))
    axes.set_xlabel("PyTorch's time over jittensor's: each workload, and the geometric mean")
    axes.set_xticks(TICKS, [f"{each:g}x" for each in TICKS])
    axes.set_yticks(range(len(suites)), [TITLES[name] for name in suites])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, transparent=True, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    draw(ratios_by_suite(options.results.read_text()), options.picture)


if __name__ == "__main__":
    main()
