"""A real broker on loopback, and a client of it."""

import contextlib
import os
import queue
import shutil
import signal
import socket
import subprocess

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from tests.conftest import need
from tests.daemon.server.serving import PATIENCE, wait_until

PROGRAM = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Mosquitto:
    def __init__(self, folder, *settings):
        need(PROGRAM, "mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        # As root it would change to a user who cannot read the folder.
        lines = ["user root", f"listener {self.port} 127.0.0.1", "allow_anonymous true", *settings]
        self._config.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self._process = subprocess.Popen([PROGRAM, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)
        yield
        self._process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def subscriber(self, topic):
        """A client whose `next()` gives the next message."""
        client, inbox = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5), queue.Queue()
        client.on_subscribe = lambda *_: inbox.put(None)
        client.on_message = lambda _client, _data, message: inbox.put(message)
        client.next = lambda: inbox.get(timeout=PATIENCE)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, 2)
        client.loop_start()
        try:
            assert client.next() is None
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def _is_listening(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
