"""How well the measures of whole procedures come out, on simulated needles in held-out real tissue.

Run: python benchmarks/procedures.py --backgrounds DIR [--runs 50] [--model FILE]
"""

import argparse
from pathlib import Path

import numpy as np

import needlesight as ns
from needlesight.sim.procedure import ProcedureScanner, random_procedure
from needlesight.workflows.backgrounds import load_backgrounds

SHOWN = (
    "passes",
    "redirections",
    "tip_visible_share",
    "path_mm",
    "time_to_target_s",
    "unseen_advance_mm",
)


def run(seed, backgrounds, model):
    """The true and the found measures. The locator is told the scale, and nothing else."""
    procedure = random_procedure(seed)
    scanner = ProcedureScanner(procedure, seed=seed, backgrounds=backgrounds)
    frames = list(iter(scanner.acquire, None))
    results = ns.Locator(scanner.spacing_mm, model=model, threads=1).locate(frames)
    return procedure.measures(), ns.measure(results, frames, scanner.target).measures


def report(title, pairs):
    """A missing count is wrong. Other errors are over the procedures that have the measure."""
    print(f"\n{title}: {len(pairs)} procedures")
    true, found = (
        {name: np.array([getattr(p[i], name) for p in pairs], float) for name in SHOWN}
        for i in (0, 1)
    )
    for name in SHOWN[:2]:
        print(f"  {name} exact: {np.mean(true[name] == found[name]):.0%}")
    for name, unit in zip(SHOWN[2:], ("points", "%", "%", "mm"), strict=True):
        scale = {"points": 100, "%": 100 / np.maximum(true[name], 1e-9), "mm": 1}[unit]
        errors = np.abs(found[name] - true[name]) * scale
        errors = errors[np.isfinite(errors)]
        sizes = (
            f"mean error {errors.mean():.1f} {unit}, median {np.median(errors):.1f}"
            if len(errors)
            else "none"
        )
        print(f"  {name}: {sizes}; missing in {len(pairs) - len(errors)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backgrounds", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    backgrounds, pairs = load_backgrounds(given.backgrounds, "held-out"), []
    backgrounds.keep_upright()  # the locator is not told the probe's edge, and reads the tissue
    print("seed", *SHOWN, "(each found/true)")
    for seed in range(given.first_seed, given.first_seed + given.runs):
        true, found = run(seed, backgrounds, given.model)
        print(
            seed,
            *(f"{getattr(found, name)}/{getattr(true, name)}" for name in SHOWN),
            found.flag or "",
            flush=True,
        )
        pairs.append((true, found))
    report("All", pairs)
    if unflagged := [pair for pair in pairs if not pair[1].flag]:
        report("Not flagged", unflagged)


if __name__ == "__main__":
    main()
