"""Accuracy on simulated insertions over backgrounds that were left out of training.

python benchmarks/accuracy_2d.py [BACKGROUNDS] [--model FILE] [--runs N]
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

import needlesight as ns
from needlesight.core.result import RADIUS_95
from needlesight.sim.echo import random_echo
from needlesight.sim.examples import VISIBLE
from needlesight.sim.scanner import CONVEX, LINEAR
from needlesight.workflows.backgrounds import load_backgrounds

FIRST_SEED = 10**6


def insertions(backgrounds, runs, kind, frames):
    """Each run's scanner and steer. Angles are 10° to 45°, from either side."""
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        rng = np.random.default_rng(seed)
        angle, side = rng.uniform(10, 45), ("left", "right")[seed % 2]
        convex, steered = kind in ("single", "empty") and seed % 3 == 0, kind in ("pair", "lobe")
        echo = replace(random_echo(rng, convex, steered), lobe=rng.uniform(0.3, 0.6) if kind == "lobe" else 0)
        insertion = ns.Insertion(angle, side, frames, reach=rng.uniform(0.5, 0.85) * (kind != "empty"))
        scanner = ns.SimulatedScanner(
            insertion, CONVEX if convex else LINEAR, seed=seed, echo=echo, backgrounds=backgrounds
        )
        yield scanner, 5 * round((angle if side == "left" else -angle) / 5) if steered else None


def frames_of(runs, model):
    """A record for every frame, with and without memory. A needle too faint for a label is left out."""
    records = {False: [], True: []}
    locators = {stills: ns.Locator(stills=stills, model=model, threads=1) for stills in records}
    for scanner, steer in runs:
        locators[False].reset()
        while frame := scanner.acquire(steer):
            truth = scanner.truth
            for stills, locator in locators.items():
                result = locator.update(frame.pixels, frame.time_s, frame.steered, frame.steer_deg)
                if truth and scanner.visibility < VISIBLE:
                    continue
                miss = math.dist(result.tip, truth.tip) if truth and result.present else math.inf
                # 20 pixels are 2 mm on the linear probe and 5.5 mm on the convex one.
                right = miss < 20 if truth else not result.present
                length = truth.length * scanner.spacing_mm if truth else 0
                covered = miss <= RADIUS_95 * (result.tip_sd_px or 0)
                records[stills].append(
                    (length, result.present, right, miss * scanner.spacing_mm, covered, result.probability)
                )
    names = "length,present,right,miss_mm,covered,probability"
    return [np.rec.fromrecords(each, names=names) for each in records.values()]


def describe(name, records):
    found = records[records.present & (records.length > 0)]
    if not records.length.any():
        print(f"{name:32} {len(records):6} {records.right.mean():6.1%}")
        return
    close = (records.miss_mm < 1).sum() / (records.length > 0).sum()
    shares = f"{records.right.mean():6.1%} {close:7.1%}"
    print(f"{name:32} {len(records):6} {shares} {np.median(found.miss_mm):10.2f} {found.covered.mean():10.1%}")


def settled(scanner, model):
    """From a cold start with the needle in view: within 5° by the tenth pair, and for the five after it."""
    for _ in range(scanner.insertion.frames // 4):
        scanner.acquire()
    steps = zip(range(15), ns.Locator(model=model, threads=1).follow(scanner), strict=False)
    steers = [frame.steer_deg for _, (frame, _) in steps]
    return all(abs(steer - scanner.truth.angle_deg) <= 5 for steer in steers[9:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backgrounds", type=Path, nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--runs", type=int, default=60)
    args = parser.parse_args()
    backgrounds = load_backgrounds(args.backgrounds, "held-out")
    print(f"{'':32} frames  right  < 1 mm  median mm  95% holds")
    pooled = []
    for kind in ("single", "pair", "lobe", "empty"):
        tracked, stills = frames_of(insertions(backgrounds, args.runs, kind, 40), args.model)
        pooled.append(tracked)
        describe(f"{kind}, tracked", tracked)
        describe(f"{kind}, stills", stills)
        if kind in ("single", "pair"):
            describe(f"{kind}, tracked, under 10 mm", tracked[(tracked.length > 0) & (tracked.length < 10)])
    pooled = np.concatenate(pooled).view(np.recarray)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        chosen = pooled[(pooled.probability >= low) & (pooled.probability < high)]
        print(f"probability {chosen.probability.mean():.2f}: needles {(chosen.length > 0).mean():.2f} of {len(chosen)}")
    outcomes = [settled(scanner, args.model) for scanner, _ in insertions(backgrounds, args.runs, "pair", 60)]
    print(f"steering settled in {sum(outcomes)} of {len(outcomes)} cold starts")


if __name__ == "__main__":
    main()
