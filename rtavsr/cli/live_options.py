"""Options of the commands that use a microphone and a camera."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from rtavsr.cli.config import secret_option
from rtavsr.events import Event

if TYPE_CHECKING:
    from rtavsr.daemon.live import LiveSession
    from rtavsr.daemon.mqtt.broker import Broker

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


def mqtt_options(command: Callable[..., None]) -> Callable[..., None]:
    url_option = click.option(
        "--mqtt",
        metavar="URL",
        help="Publish commands at mqtt://[USER@]HOST[:PORT][/PREFIX], or mqtts://."
        " A password goes in RTAVSR_MQTT_PASSWORD or the config file.",
    )
    return url_option(secret_option("--mqtt-password", "RTAVSR_MQTT_PASSWORD")(command))


@contextlib.contextmanager
def publishing(
    broker: "Broker | None", session: "LiveSession", remark: Callable[[str], None]
) -> Iterator[Callable[[Event], None]]:
    """Gives what takes the session's events."""
    if broker is None:
        yield lambda _event: None
        return
    from rtavsr.daemon.mqtt.output import MqttOutput

    output = MqttOutput(broker, session.report, session.control)
    output.start()
    try:
        yield output.publish
    finally:
        output.close(lambda _code, message: remark(message))
