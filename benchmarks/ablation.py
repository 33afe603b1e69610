"""The paper's recipe, its three ablations and ours, each trained for the same time on one core, and scored on pairs.

python benchmarks/ablation.py BACKGROUNDS PAIRS --out DIR [--minutes N] [--discriminator-width N] [--rate R]

Run it again to go on after a stop.
"""

import argparse
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COLUMNS = {
    "within_1mm": ("1EDLS", ".1%"),
    "ed_mm": ("ED, mm", ".2f"),
    "median_ed_mm": ("Median", ".2f"),
    "sle_deg": ("SLE, °", ".2f"),
    "te_mm": ("TE, mm", ".2f"),
    "accuracy": ("Presence", ".1%"),
    "ms": ("ms", ".1f"),
}


def needlesight(*arguments):
    subprocess.run(["needlesight", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("backgrounds", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--discriminator-width", type=int, default=4)
    parser.add_argument("--rate", type=float, default=10, help="times the paper's, which are for far longer runs")
    args = parser.parse_args()
    paper = "--recipe", "paper", "--rate", args.rate, "--discriminator-width", args.discriminator_width
    recipes = {
        "Full method": paper,
        "Separate networks": (*paper, "--separate"),
        "No adversary": (*paper, "--no-adversary"),
        "No steering": (*paper, "--no-steering"),
        "Ours": ("--from-scratch", "--pairs"),
    }
    models = {name: args.out / f"{name.lower().replace(' ', '-')}.onnx" for name in recipes}

    def train(name):
        if not models[name].exists():
            common = "--backgrounds", args.backgrounds, "--minutes", args.minutes, "--processes", 1
            needlesight("train", *recipes[name], *common, "--out", models[name])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(train, recipes))
    print("| Recipe |", " | ".join(title for title, _ in COLUMNS.values()), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for name, model in models.items():
        needlesight("evaluate", args.pairs, "--model", model, "--threads", 1, "--out", model.with_suffix(""))
        figures = json.loads((model.with_suffix("") / "summary.json").read_text())["2d"][model.name]
        values = [(figures[key]["value"], form) for key, (_, form) in COLUMNS.items()]
        print(f"| {name} |", " | ".join("-" if value is None else format(value, form) for value, form in values), "|")


if __name__ == "__main__":
    main()
