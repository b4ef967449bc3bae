"""`rtavsr listen`"""

from pathlib import Path

import click

from rtavsr.cli.config import configurable
from rtavsr.cli.live_options import (
    camera_option,
    check_camera_options,
    mic_option,
    mqtt_options,
    no_camera_option,
    profile_option,
    publishing,
)
from rtavsr.cli.options import (
    grammar_option,
    json_option,
    lip_memory,
    model_option,
    pause_option,
    remember_option,
    threshold_option,
    wake_option,
)
from rtavsr.cli.printing import EventPrinter
from rtavsr.events import Event, Status

SOURCE = "live"


@click.command("listen")
@configurable
@model_option
@grammar_option
@mic_option
@camera_option
@no_camera_option
@profile_option
@threshold_option
@pause_option
@wake_option
@remember_option
@mqtt_options
@json_option
def command(
    model: Path | None,
    grammar: str | None,
    mic: str | None,
    camera: str | None,
    no_camera: bool,
    profile: str,
    threshold: float | None,
    pause: float,
    wake: str | None,
    remember: Path | None,
    mqtt: str | None,
    mqtt_password: str | None,
    as_json: bool,
) -> None:
    """Recognise commands from the microphone and the camera, until Ctrl-C."""
    import numpy as np

    from rtavsr.daemon.budget import load_budget
    from rtavsr.daemon.hangup import reloaded_on_hangup
    from rtavsr.daemon.live import LiveSession, stopped_by_signals
    from rtavsr.daemon.mqtt.broker import read_broker
    from rtavsr.model.file import load_model
    from rtavsr.recognizer import Recognizer, Streams, warm_up

    check_camera_options(camera, no_camera)
    broker = read_broker(mqtt, mqtt_password) if mqtt else None
    budget = load_budget(profile)
    loaded = load_model(model)
    use_camera = not no_camera and budget.effort.video_rate > 0 and loaded.video is not None
    streams: Streams = "av" if use_camera else "audio"
    printer = EventPrinter(as_json)
    memory = click.get_current_context().with_resource(lip_memory(loaded, remember, printer.remark))
    recognizer = Recognizer(
        loaded, grammar, streams=streams, threshold=threshold, pause=pause, wake=wake, memory=memory
    )
    warm_up(loaded, streams)
    session = LiveSession(
        recognizer, microphone=mic, camera=camera, use_camera=use_camera, budget=budget
    )

    rng = np.random.default_rng()
    samples = dict.fromkeys(" ".join(recognizer.grammar.sample(rng)) for _ in range(10))
    examples = [f'"{sample}"' for sample in samples][:2]
    if not no_camera and not use_camera:
        printer.remark("The camera stays off: this model or profile has no video.")

    def show(event: Event) -> None:
        publish(event)
        printer.show(event, SOURCE)
        if examples and isinstance(event, Status) and event.code == "microphone_ready":
            printer.remark(f"Listening. Say, for example, {' or '.join(examples)}. Ctrl-C stops.")
            examples.clear()

    with (
        stopped_by_signals(session),
        reloaded_on_hangup(session, lambda: grammar),
        publishing(broker, session, printer.remark) as publish,
    ):
        session.run(show)
    printer.clear()
