import json
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from needlesight.live.bodies import Image, image_message, read_string
from needlesight.live.igtl import receive, stamp_of
from needlesight.live.server import Server

PATIENCE_S = 90


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Running:
    """A needlesight process, and the lines that it prints."""

    def __init__(self, *arguments):
        command = [Path(sys.executable).with_name("needlesight"), *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self._lines = queue.Queue()
        threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout], daemon=True).start()
        self.port, *self.web = map(int, re.findall(r"127\.0\.0\.1:(\d+)", self.says("127.0.0.1")))

    def says(self, text):
        while text not in (line := self._lines.get(timeout=PATIENCE_S)):
            assert "Traceback" not in line
        return line

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(PATIENCE_S) == 0


class Viewer:
    def __init__(self, port):
        self.connection = socket.create_connection(("127.0.0.1", port), PATIENCE_S)

    def next(self, name, stamp=None):
        deadline = time.monotonic() + PATIENCE_S
        while (message := receive(self.connection, 2**30)).name != name or stamp not in (None, message.stamp):
            assert time.monotonic() < deadline
        return message

    def status(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition(status := json.loads(read_string(self.next("NeedleStatus")))):
            assert time.monotonic() < deadline, status
        return status


class Scanner(Server):
    def show(self, pixels, time_s, name="Image_Image", placement=None, **options):
        until(lambda: self.clients)
        image = Image(pixels[None, ..., None], np.eye(4) if placement is None else placement, **options)
        self.publish(image_message(name, stamp_of(time_s), image))


@pytest.fixture(name="until")
def until_fixture():
    return until


@pytest.fixture
def start():
    running = []
    yield lambda *arguments: running.append(Running(*arguments, "--port", 0)) or running[-1]
    for each in running:
        each.process.kill()
        each.process.wait()


@pytest.fixture
def serve(start):
    """Serves a source, or the OpenIGTLink server at a port, and connects a viewer."""

    def run(source, *options):
        source = f"igtl://127.0.0.1:{source}" if isinstance(source, int) else source
        served = start("serve", "--source", source, "--web-port", 0, *options)
        viewer = Viewer(served.port)
        viewer.next("NeedleStatus")
        return served, viewer

    return run


@pytest.fixture
def scanner():
    with Scanner("127.0.0.1", 0) as server:
        yield server


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
