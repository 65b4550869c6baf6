"""Makes the voices and the noise that the denoiser learns from and is shown on."""

import math
import random

RATE = 16000
# The first three resonances of five vowels, in Hz.
VOWELS = [(730, 1090, 2440), (530, 1840, 2480), (270, 2290, 3010), (570, 840, 2410), (300, 870, 2240)]


def resonate(samples: list[float], frequency: float, bandwidth: float) -> list[float]:
    radius = math.exp(-math.pi * bandwidth / RATE)
    first, second = 2 * radius * math.cos(2 * math.pi * frequency / RATE), -(radius**2)
    filtered = [0.0, 0.0]
    for sample in samples:
        filtered.append(sample + first * filtered[-1] + second * filtered[-2])
    return filtered[2:]


def power(samples: list[float]) -> float:
    return sum(sample * sample for sample in samples) / len(samples)


def with_level(samples: list[float], level: float) -> list[float]:
    gain = level / math.sqrt(power(samples))
    return [gain * sample for sample in samples]


def syllable(chance: random.Random, pitch: float) -> list[float]:
    """A sawtooth that glides in pitch, shaped into a vowel."""
    length = int(chance.uniform(0.15, 0.4) * RATE)
    start, end = (pitch * chance.uniform(0.85, 1.2) / RATE for _ in range(2))
    samples = [(start * i + (end - start) * i * i / (2 * length)) % 1 - 0.5 for i in range(length)]
    for frequency in chance.choice(VOWELS):
        samples = resonate(samples, frequency * chance.uniform(0.9, 1.1), 120)
    shaped = [sample * math.sin(math.pi * i / length) for i, sample in enumerate(samples)]
    return with_level(shaped, chance.uniform(0.5, 1))


def voice(chance: random.Random, length: int) -> list[float]:
    pitch = chance.uniform(100, 260)
    samples: list[float] = []
    while len(samples) < length:
        samples += [0.0] * int(chance.uniform(0.05, 0.35) * RATE) + syllable(chance, pitch)
    return samples[:length]


def noise(chance: random.Random, length: int) -> list[float]:
    """A hiss, a rumble and a steady whine. Only a listener with a memory can tell the whine from a voice."""
    hiss = [chance.gauss(0, 1) for _ in range(length)]
    rumble = with_level(resonate(hiss[::-1], chance.uniform(50, 1500), 600), chance.uniform(0, 1))
    angle, height = 2 * math.pi * chance.uniform(200, 3000) / RATE, chance.uniform(0, 1)
    return [hiss[i] + rumble[i] + height * math.sin(angle * i) for i in range(length)]


def recording(seed: int, seconds: float, snr_db: float) -> tuple[list[float], list[float]]:
    """A voice, and the same voice in noise."""
    chance = random.Random(seed)
    length = int(seconds * RATE)
    level = chance.uniform(0.03, 0.1)
    clean = with_level(voice(chance, length), level)
    added = with_level(noise(chance, length), level * 10 ** (-snr_db / 20))
    return clean, [a + b for a, b in zip(clean, added)]
