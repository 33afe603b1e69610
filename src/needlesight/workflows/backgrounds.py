"""Loading a folder of needle-free images for the simulator."""

from pathlib import Path
from typing import Literal

from needlesight.core.errors import InputError
from needlesight.io.folders import files_in
from needlesight.io.images import SUFFIXES, read_image
from needlesight.sim.backgrounds import Backgrounds


def load_backgrounds(folder: Path | None, part: Literal["all", "training", "held-out"] = "all") -> Backgrounds:
    """Each subfolder is a group. A group's last tenth is held out: neighbouring files tend to look alike."""
    if folder is None:
        return Backgrounds()
    groups = [files_in(group, SUFFIXES) for group in (folder, *sorted(p for p in folder.iterdir() if p.is_dir()))]
    if not any(groups):
        raise InputError(f"{folder} holds no images, nor do its subfolders")
    chosen = []
    for files in groups:
        cut = len(files) - len(files) // 10
        chosen.append({"all": files, "training": files[:cut], "held-out": files[cut:]}[part])
    return Backgrounds([[read_image(file) for file in files] for files in chosen])
