"""Fine-tunes the DTLN denoiser for a noisy machine room, and saves it as a SavedModel.

Usage: python fine_tune.py DTLN_SAVED_MODEL SPEECH.wav OUTPUT_FOLDER

The speech is mono, of 16 bits, at 16 kHz. Its last third is kept out of training.
"""

import sys
import wave

import numpy as np
from numpy.typing import NDArray

import weir
from weir.train import Loss, Optimizer, Trainer

RATE, BLOCK, HOP = 16000, 512, 128
#: Gradients flow back through this many blocks.
STEPS = 20
INPUT, OUTPUT = "input_1", "conv1d_1"

Samples = NDArray[np.float32]


def read_speech(path: str) -> Samples:
    with wave.open(path) as file:
        if file.getparams()[:3] != (1, 2, RATE):
            sys.exit(f"{path} must be mono, of 16 bits, at 16 kHz")
        return (np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768).astype(np.float32)


def with_noise(speech: Samples, seed: int) -> Samples:
    """Adds a hiss and a warbling whine, as loud as the speech."""
    chance, time = np.random.default_rng(seed), np.arange(len(speech)) / RATE
    phase = 2 * np.pi * chance.uniform(280, 320) * time + 8 * np.sin(2 * np.pi * chance.uniform(2, 4) * time)
    noise = sum(np.sin(harmonic * phase) for harmonic in (1, 2, 3)) + chance.normal(0, 0.3, len(speech))
    return np.asarray(speech + noise * speech.std() / noise.std(), np.float32)


def blocks(samples: Samples) -> Samples:
    return np.lib.stride_tricks.sliding_window_view(samples, BLOCK)[::HOP, None].copy()


def batches(model: weir.Model, speech: Samples, seed: int) -> list[dict[str, Samples]]:
    """The target for a noisy block is what the original model makes of it without the added noise."""
    noisy, wanted = blocks(with_noise(speech, seed)), model.stream().run({INPUT: blocks(speech)})[OUTPUT]
    starts = range(0, len(noisy) - STEPS + 1, STEPS)
    return [{INPUT: noisy[at : at + STEPS], OUTPUT: wanted[at : at + STEPS]} for at in starts]


def main(model_path: str, speech_path: str, output_path: str) -> None:
    model, speech = weir.load(model_path), read_speech(speech_path)
    split = 2 * len(speech) // 3
    held_out = batches(model, speech[split:], seed=0)
    trainer = Trainer(model, Loss("squared_error"), Optimizer(rate=3e-4), through_time=True)
    print(f"Loss on held-out speech before: {trainer.evaluate(held_out):.3e}")
    for seed in range(1, 5):
        trainer.fit(batches(model, speech[:split], seed))
    print(f"Loss on held-out speech after: {trainer.evaluate(held_out):.3e}")
    trainer.model().save(output_path)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
