"""Print pylda's speed beside its peers': python -m benchmarks [--quick] [word ...]"""

import argparse
import importlib
import os
import pkgutil
import platform
import warnings
from importlib.metadata import version

from tabulate import tabulate

from benchmarks import cases
from benchmarks.harness import R, peak_bytes, r_seconds, seconds

HEADERS = ["Work", "pylda", "Peers", "Ratio", "Goal", "To X'X", "Peak MB"]


def duration(time):
    return f"{time * 1000:.3g} ms" if time < 0.9995 else f"{time:.3g} s"


def run(case, with_r):
    race = case.build()
    ours = seconds(race.ours)
    times = {
        name: (r_seconds(peer) if with_r else None) if isinstance(peer, R) else seconds(peer)
        for name, peer in race.peers.items()
    }
    times = dict(sorted(((name, time) for name, time in times.items() if time), key=lambda pair: pair[1]))
    rival = times.get(case.against or next(iter(times), None))
    goal = ""
    if rival and case.goal:
        goal = f"{case.goal:g}x{f' {case.against}' if case.against else ''}"
        goal += "" if rival / ours >= case.goal else " **missed**"
    return [
        case.name,
        duration(ours),
        "; ".join(f"{name} {duration(time)}" for name, time in times.items()),
        f"{rival / ours:,.1f}x" if rival else "",
        goal,
        f"{ours / seconds(race.floor, 0.3):,.1f}" if race.floor else "",
        f"{peak_bytes(race.ours) / 1e6:,.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose module or name contains one of these")
    parser.add_argument("--quick", action="store_true", help="run only the headline cases")
    parser.add_argument("--no-r", action="store_true", help="leave out R; $RSCRIPT names another Rscript")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "scipy", "scikit-learn"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {packages}\n")
    print(tabulate([], HEADERS, "github"))
    for module in pkgutil.iter_modules(cases.__path__):
        for case in importlib.import_module(f"benchmarks.cases.{module.name}").CASES:
            wanted = not options.words or any(word in f"{module.name} {case.name}" for word in options.words)
            if wanted and (case.quick or not options.quick):
                print(f"| {' | '.join(run(case, not options.no_r))} |", flush=True)


if __name__ == "__main__":
    main()
