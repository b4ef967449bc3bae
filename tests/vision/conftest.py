import pytest

from rtavsr.training.face_model import fit_face_model
from rtavsr.training.manifest import load_clips


@pytest.fixture(scope="session")
def face_model(corpus):
    """Fitted to ten clips of s1, none of which the tests track."""
    return fit_face_model(load_clips([corpus / "grid/train.tsv"])[5::70])
