"""Time every reading workload beside its peers and the machine's limit, warm and cold.

Each run opens its file afresh, contestants take turns, the best round counts, and every result must
equal the first peer's. The files take 1.8 GB in HYPERSLAB_BENCH_DIR, or the temporary folder.
"""

import argparse
import sys
import time

import numpy as np

from limit import limit_of
from machine import drop_from_page_cache
from workloads import WORKLOADS


def agree(values, expected, tolerance):
    if not tolerance or values.shape != expected.shape:
        return np.array_equal(values, expected)
    return np.allclose(values, expected, rtol=tolerance, atol=tolerance)


def checked_contestants(workload):
    """Those that are installed, after one run that also warms them up."""
    contestants, expected = {}, None
    for name, run in {**workload.peers, "hyperslab": workload.ours}.items():
        try:
            values = np.asarray(run(workload.path()))
        except ImportError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
            continue
        expected = values if expected is None else expected
        if not agree(values, expected, workload.tolerance):
            sys.exit(f"{name} returned other values than the first peer")
        contestants[name] = run
    return {**contestants, "limit": limit_of(workload)}


def race(contestants, path, rounds, cold):
    """Each one's best time in milliseconds."""
    best = dict.fromkeys(contestants, np.inf)
    for _ in range(rounds):
        for name, run in contestants.items():
            if cold:
                drop_from_page_cache(path)
            start = time.perf_counter()
            result = run(path)
            best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
            del result
    return best


def row(name, cache, best):
    ours, limit = best.pop("hyperslab"), best.pop("limit")
    peer = min(best, key=best.get, default=None)
    cells = [name, cache, f"{ours:.1f}"]
    cells += [f"{peer} {best[peer]:.1f}", f"{best[peer] / ours:.2f}"] if peer else ["", ""]
    cells.append(f"{limit:.1f}")
    return f"| {' | '.join(cells)} |"


def main():
    listing = "\n".join(f"  {name:16}{workload.what}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--cache", choices=["warm", "cold"], help="default: both")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")

    print("| Workload | Cache | hyperslab, ms | Fastest peer, ms | Speed-up | pread, ms |")
    print("|---|---|--:|--:|--:|--:|")
    for name in options.names or WORKLOADS:
        contestants = checked_contestants(WORKLOADS[name])
        for cache in [options.cache] if options.cache else ["warm", "cold"]:
            best = race(contestants, WORKLOADS[name].path(), options.rounds, cache == "cold")
            print(row(name, cache, best), flush=True)


if __name__ == "__main__":
    main()
