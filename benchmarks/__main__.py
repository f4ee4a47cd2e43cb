"""Run the benchmarks and print their tables. Each group is a `bench_*.py` module whose `run()` yields rows."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import page

GROUPS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--write", action="store_true", help="also replace these groups' tables in docs/timings.md")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    for group in args.groups or GROUPS:
        lines = [page.machine(), "", page.HEADER]
        print(f"\n## {group}\n", *lines, sep="\n")
        for row in import_module(f"benchmarks.bench_{group}").run():
            lines.append(page.line(row))
            print(lines[-1], flush=True)
        if args.write:
            page.replace_section(page.PATH, group, "\n".join(lines))


if __name__ == "__main__":
    main()
