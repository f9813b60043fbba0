"""Print the manual's benchmark tables: python tests/benchmarks/run.py DATA_FOLDER [TABLE ...]."""

import argparse
from pathlib import Path

import accuracy
import fields
import newcomers
import scale
import scoreboard
import speed
import sweep
import uncertainty

import hierarchy
import learners

TABLES = {
    table.__name__: table
    for table in (
        speed.linear,
        speed.default_learner,
        speed.trees,
        speed.importing,
        learners.boost,
        learners.ranked_lasso,
        learners.rnn,
        scoreboard.auto_on_scoreboard,
        scoreboard.fit_on_scoreboard,
        scoreboard.pretrained_on_scoreboard,
        scoreboard.chronos_on_scoreboard,
        scoreboard.auto_beside_chronos,
        uncertainty.intervals,
        uncertainty.calibration_memory,
        accuracy.ett,
        accuracy.grids,
        fields.skill_on_fields,
        fields.cost_of_fields,
        hierarchy.reconciled,
        hierarchy.reconciling_cost,
        newcomers.new_series,
        scale.out_of_core,
        scale.growth,
        scale.lazy_auto,
        scale.streaming,
        scale.global_grid,
        sweep.every_call,
        sweep.ten_times,
    )
}


def cell(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.4g}" if 1 < value < 2 else f"{value:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the public data files are")
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(unknown)}")
    for name in options.tables or TABLES:
        print(f"\n## {name}\n")
        for number, row in enumerate(TABLES[name](options.folder)):
            if not number:
                print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
            print(f"| {' | '.join(map(cell, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
