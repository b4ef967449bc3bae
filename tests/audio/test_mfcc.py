import kaldi_native_fbank as kaldi
import numpy as np
import pytest

from rtavsr.audio import mfcc
from rtavsr.model.front_end import FrontEnd
from tests.signals import vowels

PLAIN = FrontEnd()


def cepstra(samples, warp=1.0):
    out = np.zeros((len(samples) // mfcc.HOP + 1, PLAIN.cepstra + 1), np.float32)
    return out[: mfcc.Mfcc(PLAIN, warp).push(samples, out), :-1]


def test_agrees_with_kaldi():
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins = PLAIN.bands
    options.mel_opts.low_freq, options.mel_opts.high_freq = PLAIN.low_hz, PLAIN.high_hz
    options.num_ceps, options.use_energy, options.cepstral_lifter = PLAIN.cepstra, False, 0
    samples = vowels(1.0) * 1000 + 50
    reference = kaldi.OnlineMfcc(options)
    reference.accept_waveform(mfcc.RATE, samples)
    reference.input_finished()
    expected = [reference.get_frame(n) for n in range(reference.num_frames_ready)]
    np.testing.assert_allclose(cepstra(samples), expected, atol=2e-3)


def test_warping_moves_a_tone_as_a_change_of_pitch_would():
    def strongest_band(hertz, warp):
        tone = np.sin(2 * np.pi * hertz * np.arange(800) / mfcc.RATE).astype(np.float32)
        return (cepstra(tone, warp)[0] @ mfcc.tables(PLAIN).dct).argmax()

    assert strongest_band(2000, 1.2) == strongest_band(2400, 1.0) > strongest_band(2000, 1.0)


@pytest.mark.parametrize("bad", [0.0, np.nan, np.inf])
def test_silent_or_broken_samples_give_finite_cepstra(bad):
    assert np.isfinite(cepstra(np.full(1000, bad, np.float32))).all()
