import numpy as np


def vowels(seconds, rate=16_000, hiss=1e-2):
    """Gliding harmonics below 3.5 kHz that swell three times a second, over a faint hiss."""
    t = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * (120 * t + 4 * np.sin(2 * np.pi * t))
    voice = sum(np.sin(n * phase) * (1.2 + np.sin(n + 9 * t)) / n for n in range(1, 24))
    noise = hiss * np.random.default_rng(0).standard_normal(len(t))
    return (0.1 * (voice * np.sin(3 * np.pi * t) ** 2 + noise)).astype(np.float32)
