import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtavsr.audio.front_end import MAX_PUSH, AudioFrontEnd, clip_rows, splice_clip
from rtavsr.audio.samples import Resampler, to_mono
from rtavsr.errors import RtavsrError
from rtavsr.model.front_end import FrontEnd
from tests.signals import vowels

OFFSETS = np.array([-6, -1, 0, 3, 8])
VOICE = FrontEnd(typical_voice=np.linspace(3, -3, 6, dtype=np.float32))


def frames(samples, sizes=(MAX_PUSH,), rate=16_000, settings=VOICE, offsets=OFFSETS):
    front_end, resampler = AudioFrontEnd(settings, offsets, 2), Resampler(rate)
    out = []
    cuts = np.cumsum(np.resize(sizes, len(samples)))
    for chunk in np.split(samples, cuts[cuts < len(samples)]):
        front_end.push(resampler.push(chunk))
        if waiting := front_end.waiting:
            out.append(front_end.take()[1])
            assert len(out[-1]) == waiting
    front_end.push(resampler.push(samples[:0], last=True))
    return np.concatenate([*out, front_end.take(last=True)[1]])


@given(
    st.lists(st.integers(50, MAX_PUSH), min_size=1, max_size=5), st.sampled_from([16_000, 44_100])
)
def test_any_chunking_gives_the_same_frames(sizes, rate):
    samples = vowels(3.0, rate)
    np.testing.assert_array_equal(frames(samples, sizes, rate), frames(samples, rate=rate))


@pytest.mark.parametrize(
    ("settings", "offsets", "first"),
    [(VOICE, OFFSETS, 0), (FrontEnd(40, 40, mean_seconds=1.4), np.array([13, 14]), -14)],
)
def test_streaming_gives_what_training_sees(settings, offsets, first):
    samples = vowels(5.0)
    rows = clip_rows(samples, settings)
    expected, _ = splice_clip(rows, np.arange(first, len(rows), 2), offsets, settings)
    np.testing.assert_array_equal(frames(samples, [1, 333], 16_000, settings, offsets), expected)


@pytest.mark.parametrize("gain", [1e-4, 30.0])
def test_gain_changes_nothing(gain):
    samples = vowels(2.0)
    np.testing.assert_allclose(frames(samples * np.float32(gain)), frames(samples), atol=1e-2)


def test_a_frame_depends_on_no_more_than_its_look_ahead():
    samples = vowels(2.0)
    whole, cut = frames(samples), frames(samples[:16_000])
    settled = len(cut) - OFFSETS[-1] // 2
    np.testing.assert_array_equal(cut[:settled], whole[:settled])


def test_a_coloured_microphone_is_learned_away():
    samples = vowels(40.0)
    dull = np.convolve(samples, np.float32([1, 0.8]), "same")
    gap = np.abs(clip_rows(dull, VOICE) - clip_rows(samples, VOICE))[:, 0, 1]
    assert gap[-500:].mean() < 0.3 * gap[:50].mean()


def test_sample_types_and_channels_mean_the_same():
    wave = np.array([0.0, 0.5, -0.5])
    for samples in (
        (wave * 32768).astype(np.int16),
        (wave * 128 + 128).astype(np.uint8),
        np.stack([2 * wave, 0 * wave], axis=1),
    ):
        np.testing.assert_array_equal(to_mono(samples), wave.astype(np.float32))


def test_impossible_audio_is_refused():
    with pytest.raises(RtavsrError, match="channels"):
        to_mono(np.zeros((2, 1000)))
    with pytest.raises(RtavsrError, match="sample rate"):
        Resampler(16)
