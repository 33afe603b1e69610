"""`needlesight locate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from needlesight.cli.messages import complain, summarise
from needlesight.cli.options import Out, numbers
from needlesight.core.errors import InputError
from needlesight.core.needle import Edge


def locate(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Videos, images or folders of images.")],
    out: Out,
    spacing: Annotated[str | None, Option(metavar="MM[,MM]", help="Millimetres per pixel: both ways, or x,y.")] = None,
    stills: Annotated[bool, Option("--stills", help="The frames are unrelated, even in size.")] = False,
    probe: Annotated[Edge, Option(case_sensitive=False, help="The image edge that the probe is on.")] = "top",
    side: Annotated[Edge | None, Option(case_sensitive=False, help="The edge that the needle comes from.")] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,WIDTH,HEIGHT", help="The ultrasound image in the frame. Default: found.")
    ] = None,
    steered: Annotated[Path | None, Option(help="The steered frames that go with INPUT's.")] = None,
    steer: Annotated[
        str | None, Option(metavar="DEGREES|FILE.csv", help="Their steer; positive tilts the beams left.")
    ] = None,
    steered_layout: Annotated[
        Literal["beams", "cartesian"] | None,
        Option(case_sensitive=False, help="One column a beam, or already tilted. Default: judged from the frames."),
    ] = None,
    gain: Annotated[float, Option(help="How much the needle is brightened, from 1 to 2.")] = 1.5,
    no_video: Annotated[bool, Option("--no-video", help="Skip enhanced.mp4.")] = False,
    model: Annotated[Path | None, Option(metavar="FILE", help="A model from `needlesight train`.")] = None,
    threads: Annotated[int | None, Option(metavar="N", help="Threads for the network. Default: 2.")] = None,
) -> None:
    """Find and brighten the needle in 2D recordings."""
    if (steered is None) != (steer is None) or (steered_layout and not steered):
        raise InputError("--steered and --steer go together, and --steered-layout needs both")
    if steered and len(inputs) > 1:
        raise InputError("--steered takes one INPUT, the normal frames")
    from needlesight.io.recordings import open_pairs, open_recording
    from needlesight.planar.fusion import check_gain
    from needlesight.planar.locator import Locator
    from needlesight.workflows import locate as workflow

    check_gain(gain)
    scale = numbers("--spacing", spacing, "MM or MM,MM", (1, 2)) if spacing else None
    box = numbers("--region", region, "X,Y,WIDTH,HEIGHT", (4,)) if region else None
    locator = Locator(
        (scale[0], scale[-1]) if scale else None,
        probe=probe,
        side=side,
        region=box,
        stills=stills,
        steered_layout=steered_layout,
        model=model,
        threads=threads,
    )
    failed = False
    for source, folder in zip(inputs, workflow.result_folders(inputs, out), strict=True):
        try:
            recording = open_pairs(source, steered, _steer(steer)) if steered and steer else open_recording(source)
            counts = workflow.locate(recording, locator, folder, source.resolve().name, not no_video, gain, inputs)
            summarise(counts, "frames", folder)
        except (InputError, OSError) as error:
            complain(error)
            failed = True
    raise typer.Exit(int(failed))


def _steer(text: str) -> float | Path:
    try:
        return float(text)
    except ValueError:
        if not Path(text).is_file():
            raise InputError(f"--steer takes degrees or a frame,steer_deg table, and {text!r} is neither") from None
        return Path(text)
