import dataclasses

import numpy as np
import pytest

from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.face import lip_tracks
from rtavsr.training.face.fitting import fit_face_model, personalise_face_model
from rtavsr.training.face.lip_tracks import track_clip
from tests.vision.faces import KNOWN, features_of, images_of, track


@pytest.fixture(scope="module")
def clips(corpus):
    return load_clips([corpus / "grid/train.tsv"])[5::70]


@pytest.fixture(scope="module")
def voices(corpus):
    return load_clips([corpus / "digits/all.tsv"])[:3]


@pytest.fixture(scope="module")
def model(clips):
    return fit_face_model(clips)


def numbers(part):
    if dataclasses.is_dataclass(part):
        return np.concatenate([numbers(value) for value in vars(part).values()])
    return np.ravel(part)


def test_the_model_is_small_repeatable_and_ignores_clips_without_video(clips, voices, model):
    assert len(numbers(model)) <= 150_000
    np.testing.assert_array_equal(numbers(fit_face_model(clips)), numbers(model))
    np.testing.assert_allclose(
        fit_face_model(voices + clips).known.spread, model.known.spread, rtol=0.05
    )


def test_no_face_gives_no_model_and_no_tracks(voices, model):
    assert fit_face_model(voices) is None
    assert personalise_face_model(model, voices) is model
    assert track_clip(voices[0].path, model, 3) == []


def test_one_clip_is_enough_to_track_with(clips):
    (plain,) = track_clip(clips[1].path, fit_face_model(clips[:1]), 1)
    assert len(plain.times) == 75 and np.isfinite(plain.features).all()


def test_personalising_makes_a_stranger_known_and_keeps_the_features(corpus, model):
    held_out, *own = (c for c in load_clips([corpus / "grid/others.tsv"]) if c.speaker == "s34")
    personal = personalise_face_model(model, own)
    before, after = (track_clip(held_out.path, m, 1)[0] for m in (model, personal))
    assert after.strangeness[-1] < 1.5 < before.strangeness[-1]
    assert np.corrcoef(before.features.ravel(), after.features.ravel())[0, 1] > 0.8


def test_the_first_track_is_the_live_one_and_the_others_vary_it(corpus, model):
    plain, *varied = track_clip(corpus / KNOWN, model, 4)
    live = track(model, images_of(corpus / KNOWN))[0]
    np.testing.assert_allclose(features_of(plain.frames()), features_of(live), atol=1e-3)
    assert len(varied) == 3
    for other in varied:
        np.testing.assert_array_equal(other.times, plain.times)
        assert 0.5 < np.corrcoef(other.features.ravel(), plain.features.ravel())[0, 1] < 0.999


def test_tracks_are_cached_for_each_model(clips, model, monkeypatch):
    first = track_clip(clips[0].path, model, 2)
    monkeypatch.setattr(lip_tracks, "video_frames", lambda path: iter(()))
    np.testing.assert_array_equal(
        track_clip(clips[0].path, model, 2)[1].features, first[1].features
    )
    other = dataclasses.replace(model, known=dataclasses.replace(model.known, spread=9.0))
    assert track_clip(clips[0].path, other, 2) == []
