"""Options of the commands that use a microphone and a camera."""

import click

mic_option = click.option(
    "--mic",
    metavar="NAME",
    help="Part of a microphone's name, or its number in `rtavsr devices`. Default: the system's.",
)
camera_option = click.option(
    "--camera",
    metavar="SOURCE",
    help="A camera's number, name or device path, a URL or a video file. Default: the first found.",
)
no_camera_option = click.option("--no-camera", is_flag=True, help="Use the microphone alone.")
profile_option = click.option(
    "--profile",
    metavar="NAME|FILE",
    default="laptop",
    show_default=True,
    help="The latency budget: laptop, pi5, pi4, pi-zero2 or a TOML file.",
)


def check_camera_options(camera: str | None, no_camera: bool) -> None:
    if camera is not None and no_camera:
        raise click.UsageError("--camera and --no-camera exclude each other")
