"""The faces whose lips have been learnt, each known by its look."""

import threading
from dataclasses import replace

import numpy as np

from rtavsr.model.lip_reading import LearntLips
from rtavsr.model.model import Model

MOST_FACES = 6
SAME_FACE = 1.4  # between looks; a face in quite another light is learnt anew
LOOK_COMMANDS = 20  # that a face's look is averaged over


class LipMemory:
    """`faces` is replaced whole at each change, so other threads may read it."""

    def __init__(self, model: Model) -> None:
        self.lock = threading.Lock()  # held while a face is learnt
        enrolled = model.lip_reading and model.lip_reading.enrolled
        self._enrolled = (enrolled,) if enrolled else ()
        self.faces: tuple[LearntLips, ...] = self._enrolled  # the one that spoke last comes first

    def forget(self) -> None:
        """All but the face that the model was adapted to."""
        with self.lock:
            self.faces = self._enrolled

    def find(self, look: np.ndarray) -> LearntLips | None:
        distances = {face: np.linalg.norm(face.look - look) for face in self.faces}
        near = (face for face, distance in distances.items() if distance < SAME_FACE)
        return min(near, key=lambda face: distances[face], default=None)

    def update(self, old: LearntLips, new: LearntLips, look: np.ndarray) -> None:
        """Among too many, the face that was learnt least makes room."""
        others = [face for face in self.faces if face is not old]
        if len(others) >= MOST_FACES:
            others.remove(min(reversed(others), key=lambda face: face.commands))
        look = old.look + (look - old.look) / min(old.commands + 1, LOOK_COMMANDS)
        self.faces = (replace(new, look=look), *others)
