"""Whether an OCR engine can read names that are drawn on real frames, once those are blanked.

python benchmarks/lettering.py CLIPS... [--fonts FOLDER]

It needs the `tesseract` program, and the DejaVu and Liberation fonts.
"""

import argparse
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import needlesight as ns
from needlesight.io.labels.finding import find_clips

FONTS = (
    "DejaVuSans.ttf",
    "DejaVuSansMono-Bold.ttf",
    "DejaVuSerif.ttf",
    "LiberationSans-Regular.ttf",
    "LiberationSans-Italic.ttf",
    "LiberationSerif-Bold.ttf",
)
WORDS = ("SURNAME", "Forename", "PATIENT", "Hospital", "Example", "WARD")
FRAMES_PER_CLIP = 4
SIZES = (0.022, 0.05)  # of the frame's height
LEAST_SIZE_PX = 12
SHAFT_POINTS = 50


def with_name(pixels, rng, fonts):
    """The frame with two words somewhere on it, those words, and their box."""
    words = rng.choice(WORDS, 2, replace=False).tolist()
    size_px = max(round(len(pixels) * rng.uniform(*SIZES)), LEAST_SIZE_PX)
    font = ImageFont.truetype(rng.choice(fonts), size_px)
    _, _, width, height = font.getbbox(" ".join(words))
    x, y = rng.integers((pixels.shape[1] - width, pixels.shape[0] - height)).tolist()
    picture = Image.fromarray(pixels)
    ImageDraw.Draw(picture).text((x, y), " ".join(words), int(rng.integers(190, 256)), font)
    return np.array(picture), words, np.s_[max(y - 4, 0) : y + height + 4, x : x + width + 4]


def is_read(patch, words):
    """Whether Tesseract reads four letters in a row of either word. It is shown where to look."""
    enlarged = cv2.resize(255 - patch, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    png = cv2.imencode(".png", enlarged)[1].tobytes()
    command = ["tesseract", "stdin", "stdout", "--psm", "7"]
    text = subprocess.run(command, input=png, capture_output=True, check=True).stdout.decode()
    parts = (word[at : at + 4] for word in words for at in range(len(word) - 3))
    return any(part.casefold() in text.casefold() for part in parts)


def blanked(frame):
    return ns.blanked(frame.pixels, ns.Locator(stills=True, threads=1).update(frame))


def hidden_share(frame, needle):
    """The share of a labelled shaft that blanking takes away."""
    x, y = np.linspace(needle.tail, needle.tip, SHAFT_POINTS).astype(int).T
    return np.mean(blanked(frame)[y, x] != frame.pixels[y, x])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"))
    given = parser.parse_args()
    fonts = [next(given.fonts.rglob(name)) for name in FONTS]
    rng = np.random.default_rng(0)
    counts = Counter()
    for clip in find_clips(given.clips):
        steps = [step for step in clip.steps() if step.labelled]
        for step in steps:
            if step.needle:
                share = hidden_share(step.frame, step.needle)
                counts["needles"] += 1
                counts["needles with over a tenth blanked"] += int(share > 0.1)
        for index in rng.integers(len(steps), size=FRAMES_PER_CLIP):
            frame = steps[index].frame
            pixels, words, box = with_name(frame.pixels, rng, fonts)
            counts["names"] += 1
            counts["names read before blanking"] += is_read(pixels[box], words)
            if is_read(blanked(replace(frame, pixels=pixels))[box], words):
                counts["names read after it"] += 1
                print("read in", clip.name, "frame", steps[index].index, flush=True)
    for name in ("names", "names read before blanking", "names read after it"):
        print(name, counts[name])
    print(
        counts["needles with over a tenth blanked"], "of", counts["needles"], "needles lose a tenth"
    )


if __name__ == "__main__":
    main()
