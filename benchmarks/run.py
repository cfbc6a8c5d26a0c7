"""Print one Markdown table of faultstream beside its peers: `make bench`."""

import argparse
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path

import torch
from harness import DISAGREE


def main() -> None:
    groups = [path.stem.removeprefix("rows_") for path in Path(__file__).parent.glob("rows_*.py")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=sorted(groups))
    parser.add_argument("--data", type=Path, default=os.environ.get("FAULTSTREAM_DATA"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    hardware = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| Work | Beside | Ours (ms) | Theirs (ms) | Ratio | Check |\n|---|---|--:|--:|--:|---|")
    checks = []
    for group in arguments.only:
        for row in import_module(f"rows_{group}").rows(arguments.data):
            times = (
                f"{1e3 * s:,.{2 if s < 0.1 else 0}f}" for s in (row.our_seconds, row.peer_seconds)
            )
            cells = [row.work, row.peer, *times, f"{row.ratio:.2f}×", row.check]
            print(f"| {' | '.join(cells)} |", flush=True)
            checks.append(row.check)
    if any(DISAGREE in check for check in checks):
        sys.exit("In some rows the two sides disagree, so their times do not compare.")


if __name__ == "__main__":
    main()
