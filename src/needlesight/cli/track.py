"""`needlesight track`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from needlesight.cli.messages import summarise
from needlesight.cli.options import Out, pair
from needlesight.core.errors import InputError


def track(
    setup: Annotated[Path, Option(metavar="setup.toml", help="The needle's entry and the beam's direction.")],
    out: Out,
    volumes: Annotated[
        Path | None, typer.Argument(metavar="VOLUMES", help="A time_s,file listing, a folder, or one 4D file.")
    ] = None,
    robot: Annotated[Path | None, Option(metavar="robot.csv", help="Leave out for a needle pushed by hand.")] = None,
    tips: Annotated[Path | None, Option(metavar="tips.csv", help="Tips found elsewhere, in place of VOLUMES.")] = None,
    tip_sd: Annotated[float, Option(metavar="MM", help="The error of those tips on each axis.")] = 0.4,
    volume_times: Annotated[
        str | None, Option(metavar="START,STEP", help="Seconds, for a folder or 4D file without times of its own.")
    ] = None,
    method: Annotated[
        Literal["profile", "paper"], Option(case_sensitive=False, help="How the tip is found in a volume.")
    ] = "profile",
    tube_radius: Annotated[float, Option(metavar="MM", help="Of the tube that is classified.")] = 3.0,
    tube_share: Annotated[float, Option(help="The part of the path, nearest the tip, that the tube keeps.")] = 0.4,
    sphere_radius: Annotated[float, Option(metavar="MM", help="The paper's method: where the tip is sought.")] = 2.0,
    weights: Annotated[str, Option(metavar="FRONT,BEAM", help="The paper's method: its centroid's weights.")] = "3,1",
) -> None:
    """Follow a steerable needle through 3D volumes."""
    source = volumes or tips
    if source is None or (volumes and tips):
        raise InputError("give either VOLUMES or --tips")
    from needlesight.spatial.segmentation import Settings
    from needlesight.workflows import track as workflow

    settings = Settings(method, tube_radius, tube_share, sphere_radius, pair("--weights", weights, "FRONT,BEAM"))
    timing = pair("--volume-times", volume_times, "START,STEP") if volume_times else None
    counts = workflow.track(source, setup, robot, out, settings, tip_sd if tips else None, timing)
    summarise(counts, "tips" if tips else "volumes", out / "report.html")
