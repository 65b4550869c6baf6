"""Makes a noisy recording, cleans it with `weir run`, and measures the result.

Usage: demo.py WEIR_COMMAND OUTPUT_FOLDER
"""

import array
import math
import os
import shlex
import subprocess
import sys
import time
import wave
from pathlib import Path

import sounds

SECONDS = 6
FULL_SCALE = 32768


def write_wav(path: Path, samples: list[float]) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, sounds.RATE, 0, "NONE", ""))
        file.writeframes(array.array("h", (round(sample * FULL_SCALE) for sample in samples)))


def read_wav(path: Path) -> list[float]:
    with wave.open(str(path)) as file:
        return [sample / FULL_SCALE for sample in array.array("h", file.readframes(file.getnframes()))]


def snr_db(clean: list[float], heard: list[float]) -> float:
    error = [a - b for a, b in zip(clean, heard, strict=True)]
    return 10 * math.log10(sounds.power(clean) / sounds.power(error))


def loudness(samples: list[float], top: float, columns: int = 60) -> str:
    """A bar for each stretch of time, over the 24 dB below the power `top`."""
    size = len(samples) // columns
    levels = (sounds.power(samples[i * size : (i + 1) * size]) / top + 1e-9 for i in range(columns))
    return "".join(" ▁▂▃▄▅▆▇█"[min(8, max(0, round(8 + 10 * math.log10(level) / 3)))] for level in levels)


def main(weir: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    voice, noisy = sounds.recording(seed=0, seconds=SECONDS, snr_db=0)  # Training used other seeds.
    write_wav(folder / "voice.wav", voice)
    write_wav(folder / "noisy.wav", noisy)

    model = os.path.relpath(Path(__file__).parent / "saved_model")
    command = [
        weir,
        "run",
        model,
        "-i",
        f"noisy={folder}/noisy.wav",
        "--hop",
        "128",
        "-o",
        f"{folder}/clean.wav",
    ]
    print(
        "\nA TensorFlow SavedModel with a memory takes the noise out of a synthetic voice, 8 ms at a step.\n"
    )
    print(f"  $ {shlex.join(command)}\n", flush=True)
    start = time.perf_counter()
    if subprocess.run(command).returncode != 0:
        return 1
    elapsed = time.perf_counter() - start

    clean = read_wav(folder / "clean.wav")
    before, after = snr_db(voice, noisy), snr_db(voice, clean)
    top = 6 * sounds.power(voice)
    print(f"  voice.wav  {loudness(voice, top)}  what was said")
    print(f"  noisy.wav  {loudness(noisy, top)}  SNR {round(before, 1) + 0:4.1f} dB")
    print(f"  clean.wav  {loudness(clean, top)}  SNR {after:4.1f} dB\n")
    print(f"The noise fell by {after - before:.1f} dB.", end=" ")
    print(f"{SECONDS} s of audio took {elapsed * 1e3:.0f} ms, loading included.")
    print(f"Listen to the files in {folder}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
