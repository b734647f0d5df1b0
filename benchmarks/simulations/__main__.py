"""Print the table of docs/simulations.md. The exit status is 1 if a goal is missed."""

import argparse
import sys
from itertools import groupby

from benchmarks.simulations import simulations

modules = simulations()
parser = argparse.ArgumentParser("python -m benchmarks.simulations", description=__doc__)
parser.add_argument("modules", nargs="*", help=f"some of {', '.join(modules)}; by default all")
names = parser.parse_args().modules or list(modules)
if unknown := set(names) - set(modules):
    parser.error(f"there is no module {min(unknown)}")

missed = []
print("| Call | Design | Runs | Result |", "| --- " * 4 + "|", sep="\n")
everything = [simulation for name in names for simulation in modules[name]]
for (call, design), together in groupby(everything, lambda each: (each.call, each.design)):
    results, runs = [], []
    for simulation in together:
        found = simulation.outcomes(simulation.runs).mean()
        results.append(f"{simulation.figure} {found:.1%}")
        runs.append(f"{simulation.runs:,}")
        if not simulation.shortfall(found) <= 0:
            missed.append(f"{call}, {design}: {simulation.figure} is {found:.1%}, and the goal {simulation.goal:.1%}")
    print(f"| `{call}` | {design} | {'/'.join(dict.fromkeys(runs))} | {', '.join(results)} |", flush=True)
sys.exit("\n".join(missed) or None)
