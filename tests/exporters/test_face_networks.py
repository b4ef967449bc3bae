import cv2
import numpy as np
import onnxruntime
import pytest

from exporters.face_networks import (
    FILES,
    FOLDER_VARIABLE,
    LICENCE,
    convert_wheel,
    provide_networks,
)
from exporters.pinned_wheel import PinnedWheel
from rtavsr.vision.face_networks import DETECTOR, FOLDER, LANDMARKER
from tests.vision.faces import KNOWN, images_of


def run(network, image):
    session = onnxruntime.InferenceSession(network)
    side = session.get_inputs()[0].shape[-1]
    pixels = cv2.resize(image, (side, side))[..., ::-1].transpose(2, 0, 1)[None] / np.float32(255)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {"image": pixels}), strict=True))


@pytest.mark.parametrize("name", [DETECTOR, LANDMARKER])
def test_the_networks_that_the_build_made_match_the_reference(corpus, name):
    face = images_of(corpus / KNOWN)[30][70:270, 60:260]
    ours, reference = (run(folder / name, face) for folder in (FOLDER, corpus.parent / "face"))
    assert ours.keys() == reference.keys()
    for output, expected in reference.items():
        np.testing.assert_allclose(ours[output], expected, atol=1e-3, rtol=1e-4)


def test_a_named_folder_is_used_without_a_download(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(FOLDER))
    monkeypatch.delattr(PinnedWheel, "download")
    provide_networks(tmp_path / "new")
    assert {path.name for path in (tmp_path / "new").iterdir()} == {DETECTOR, LANDMARKER, LICENCE}
    assert "Apache License" in (tmp_path / "new" / LICENCE).read_text()
    monkeypatch.delenv(FOLDER_VARIABLE)
    provide_networks(tmp_path / "new")


def test_a_folder_without_the_files_says_what_it_should_hold(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(RuntimeError, match=f"holds neither mediapipe.*{FILES[0]}"):
        provide_networks(tmp_path / "new")


def test_any_other_wheel_is_refused(tmp_path):
    (tmp_path / "other.whl").write_bytes(b"PK")
    with pytest.raises(RuntimeError, match="not the pinned file"):
        convert_wheel(tmp_path / "other.whl")


def test_a_failed_download_names_the_offline_way(tmp_path, monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(RuntimeError, match=f"offline, set {FOLDER_VARIABLE}"):
        provide_networks(tmp_path)
