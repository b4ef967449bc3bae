"""`rtavsr listen` and `rtavsr devices` on a real PortAudio input."""

import json
import signal
import subprocess
import sys
import time

import pytest

from rtavsr.capture.inbox import SUSPENSION
from tests.conftest import need
from tests.mosquitto import Mosquitto
from tests.virtual_devices import (
    PATIENCE,
    RATE,
    Listener,
    VirtualCamera,
    VirtualMicrophone,
    have_virtual_microphone,
    load_clip,
    play,
)

CLIPS = {"bbaf2n": "bin blue at f two now", "bbaf3s": "bin blue at f three soon"}
RTAVSR = [sys.executable, "-m", "rtavsr"]


@pytest.fixture
def microphone():
    need(have_virtual_microphone(), "PulseAudio and PortAudio")
    with VirtualMicrophone() as microphone:
        yield microphone


def clip(corpus, *names):
    return load_clip(*(corpus / f"grid/s1/{name}.mp4" for name in names))


def finals(listener):
    return [event for event in listener.events if event["type"] == "final"]


def test_real_clips_through_the_microphone_and_camera_give_their_words(corpus, microphone):
    both = clip(corpus, *CLIPS)
    with VirtualCamera() as camera, Listener(microphone, "--camera", camera.url) as listener:
        camera.show(both.jpegs[:1], 0.0)
        listener.until("microphone_ready", "camera_ready")
        play(both, microphone, camera)
        listener.until("final")
        listener.until("final")
        remarks = listener.stop(signal.SIGINT)
    assert [final["text"] for final in finals(listener)] == list(CLIPS.values())
    assert finals(listener)[-1]["audio_weight"] < 1
    assert "Say, for example" in remarks
    assert listener.process.returncode == 0


def test_it_outlasts_unplugging_and_a_suspend_and_flushes_on_sigterm(corpus, microphone, tmp_path):
    # The sentence might go on, so its final is still held back when the signal comes.
    (grammar := tmp_path / "phrases.txt").write_text("{0}\n{0} please".format(CLIPS["bbaf2n"]))
    samples = clip(corpus, "bbaf2n").samples
    with Listener(microphone, "--no-camera", "--mic", "def", "--grammar", grammar) as listener:
        listener.until("microphone_ready")
        microphone.unplug()
        listener.until("microphone_lost")
        microphone.plug_in()
        listener.until("microphone_ready")

        listener.process.send_signal(signal.SIGSTOP)
        began = microphone.play(samples)  # must not be obeyed afterwards
        time.sleep(max(0, began + SUSPENSION + 0.2 - time.monotonic()))
        listener.process.send_signal(signal.SIGCONT)
        listener.until("resumed")
        listener.until("microphone_ready")

        microphone.play(samples[: round(2.5 * RATE)])  # the last word ends at 2.2 s
        listener.stop(signal.SIGTERM)
    assert [final["text"] for final in finals(listener)] == [CLIPS["bbaf2n"]]
    assert listener.process.returncode == 0


def test_a_config_file_sends_commands_to_a_broker_which_can_pause(corpus, microphone, tmp_path):
    with Mosquitto(tmp_path) as broker, broker.subscriber("hall/final") as client:
        (config := tmp_path / "a.toml").write_text(f'no-camera = true\nmqtt = "{broker.url}/hall"')
        with Listener(microphone, "--config", config) as listener:
            listener.until("microphone_ready", "mqtt_ready")
            microphone.play(clip(corpus, "bbaf2n").samples)
            assert json.loads(client.next().payload)["text"] == CLIPS["bbaf2n"]
            client.publish("hall/control", "pause")
            listener.until("listening_paused")
            listener.stop(signal.SIGTERM)
    assert listener.process.returncode == 0


def test_a_closed_pipe_is_quiet(microphone):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*RTAVSR, "listen", "--json", "--no-camera"]
    with subprocess.Popen(command, env=microphone.environment, **pipes) as process:
        process.stdout.close()
        try:
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
        assert b"Error" not in process.stderr.read()


def test_devices_lists_the_microphone(microphone):
    listing = subprocess.check_output([*RTAVSR, "devices", "--json"], env=microphone.environment)
    first = json.loads(listing.splitlines()[0])
    assert (first["type"], first["name"], first["default"]) == ("microphone", "default", True)
