"""Prints when someone speaks in a 16 kHz mono 16-bit WAV file, by Silero VAD.

pip install --no-deps silero-vad    # Only its model is used, so it needs no PyTorch.
python voice_activity.py talk.wav
"""

import sys
import wave
from importlib.metadata import distribution

import numpy as np

import weir

RATE = 16000
HOP = 512
CONTEXT = 64


def listen(audio: wave.Wave_read) -> None:
    if (audio.getframerate(), audio.getnchannels(), audio.getsampwidth()) != (RATE, 1, 2):
        sys.exit("The recording must be 16 kHz, mono and 16-bit.")
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    stream = weir.load(str(path), state={"state": "stateN"}).stream()

    window = np.zeros((1, CONTEXT + HOP), np.float32)
    is_speaking = False
    for step in range(audio.getnframes() // HOP):
        window[0, :CONTEXT] = window[0, -CONTEXT:]
        window[0, CONTEXT:] = np.frombuffer(audio.readframes(HOP), np.int16) / 32768
        probability = stream.step({"input": window, "sr": RATE})["output"].item()
        if probability < 0.35 if is_speaking else probability > 0.5:
            is_speaking = not is_speaking
            print(f"{step * HOP / RATE:.2f} s: {'speech' if is_speaking else 'silence'}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with wave.open(sys.argv[1]) as file:
        listen(file)
