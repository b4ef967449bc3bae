import pytest

from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.face.fitting import fit_face_model


@pytest.fixture(scope="session")
def face_model(corpus):
    """Fitted to ten clips of s1, none of which the tests track."""
    return fit_face_model(load_clips([corpus / "grid/train.tsv"])[5::70])
