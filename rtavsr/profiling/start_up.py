"""How long a new process takes to be ready for its devices."""

import itertools
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rtavsr.errors import RtavsrError

if TYPE_CHECKING:
    from rtavsr.recognizer import Streams

STEPS = ("imports", "model", "grammar", "kernels and networks")


@dataclass(frozen=True)
class StartUp:
    """In seconds."""

    first: float  # includes compiling, if that had not been done
    warm: float
    steps: dict[str, float]  # of the warm start


def measure_start_up(model: Path | None, grammar: str | None, streams: "Streams") -> StartUp:
    # The child finds its modules where this process does, and not in the working folder.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    choices = json.dumps([model and str(model), grammar, streams])

    def start() -> list[float]:
        began = time.time()
        command = [sys.executable, "-P", "-m", __name__, choices]
        child = subprocess.run(command, env=environment, stdout=subprocess.PIPE)
        if child.returncode:
            raise RtavsrError(f"a trial start failed with status {child.returncode}")
        return [b - a for a, b in itertools.pairwise([began, *json.loads(child.stdout)])]

    first, warm = start(), start()
    return StartUp(sum(first), sum(warm), dict(zip(STEPS, warm, strict=True)))


def _start(model: str | None, grammar: str | None, streams: "Streams") -> list[float]:
    """Do what `rtavsr listen` does first. Return when each of STEPS ended."""
    import rtavsr.daemon.live  # noqa: F401
    from rtavsr.model.file import load_model
    from rtavsr.recognizer import Recognizer, warm_up

    ends = [time.time()]
    loaded = load_model(model)
    ends.append(time.time())
    Recognizer(loaded, grammar, streams=streams)
    ends.append(time.time())
    warm_up(loaded, streams)
    return [*ends, time.time()]


if __name__ == "__main__":
    print(json.dumps(_start(*json.loads(sys.argv[1]))))
