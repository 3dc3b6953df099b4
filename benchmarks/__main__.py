"""Every benchmark, into one Markdown file: `python -m benchmarks [NAME ...]`."""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "phenotyping",
    "prototypes",
    "paper",
    "scale",
    "growth",
    "relabelling",
    "fibrillation",
    "detection",
    "classifier",
    "speed",
    "commands",
    "app",
)


def main() -> None:
    out = Path("benchmarks.md")
    with out.open("w", encoding="utf-8") as file:
        for name in sys.argv[1:] or NAMES:
            print(f"Running {name}")
            print(f"\n## {name}", file=file, flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], stdout=file, check=True)
    print(f"Wrote {out}.")


main()
