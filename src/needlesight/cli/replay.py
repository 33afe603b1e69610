"""`needlesight replay`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from needlesight.cli import options


def replay(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="What locate takes; with --3d, what track takes.")],
    port: options.Port = 18944,
    host: options.Host = "127.0.0.1",
    loop: Annotated[bool, Option("--loop", help="Play until Ctrl-C.")] = False,
    spacing: options.Spacing = None,
    steered: options.Steered = None,
    alternating: options.Alternating = None,
    steer: options.Steer = None,
    volumes: Annotated[bool, Option("--3d", help="INPUT is volumes. --robot implies it.")] = False,
    robot: options.Robot = None,
    volume_times: options.VolumeTimes = None,
) -> None:
    """Play a recording as an OpenIGTLink server, as a scanner would."""
    from needlesight.workflows import serve as workflow
    from needlesight.workflows.locate import LocateSettings

    what: LocateSettings | workflow.Volumes
    if volumes or robot or recording.suffix.lower() == ".csv":
        what = workflow.Volumes(robot=robot, timing=options.timing(volume_times))
    else:
        what = LocateSettings(
            options.spacing(spacing), steered=steered, alternating=alternating, steer=options.steer(steer)
        )
    workflow.replay(recording, what, host, port, loop, typer.echo)
