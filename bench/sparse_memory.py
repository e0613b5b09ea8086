"""The peak resident memory of a process that multiplies a large sparse matrix, and differentiates both operands."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

LAYOUTS = ("uncoalesced", "coo", "csr")


def measure(layout: str, size: int, entries: int, columns: int) -> tuple[float, list[float]]:
    """Gigabytes, with the making of the operands, and the seconds of each pass."""
    import jittensor

    jittensor.manual_seed(0)
    matrix = jittensor.sparse_coo_tensor(jittensor.randint(size, (2, entries)), jittensor.randn(entries), (size, size))
    if layout != "uncoalesced":
        matrix = matrix.coalesce() if layout == "coo" else matrix.to_sparse_csr()
    matrix.requires_grad_()
    dense, seconds = jittensor.randn(size, columns, requires_grad=True), []
    for _ in range(3):
        start = time.perf_counter()
        (matrix @ dense).square().sum().backward()
        seconds.append(time.perf_counter() - start)
        assert matrix.grad is not None and matrix.grad.layout is matrix.layout and dense.grad is not None
        matrix.grad = dense.grad = None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--size", type=int, default=1_000_000, help="rows and columns of the sparse matrix")
    parser.add_argument("--entries", type=int, default=10_000_000, help="at random places")
    parser.add_argument("--columns", type=int, default=16, help="of the dense operand")
    parser.add_argument("--limit", type=float, default=2.0, help="exit 1 above this many gigabytes")
    args = parser.parse_args()
    peaks = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        for layout in LAYOUTS:
            peak, seconds = fresh_processes.submit(measure, layout, args.size, args.entries, args.columns).result()
            print(f"{layout:12} peak {peak:.2f} GB   first pass {seconds[0]:.2f} s   later {min(seconds[1:]):.2f} s")
            peaks.append(peak)
    return int(max(peaks) > args.limit)


if __name__ == "__main__":
    sys.exit(main())
