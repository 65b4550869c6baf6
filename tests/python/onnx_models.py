"""Builds small ONNX models for tests."""

import itertools

import numpy as np
import onnx
import onnx.parser

import weir

_numbers = itertools.count()


def parse(text, opset=18):
    """A model from ONNX's text syntax. Functions belong to the domain `local`."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')


def save(model, folder):
    path = folder / f"model{next(_numbers)}.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def load(model, folder, **options):
    return weir.load(save(parse(model) if isinstance(model, str) else model, folder), **options)


def run(model, folder, **inputs):
    return load(model, folder).stream().step(inputs)


def floats(values):
    return np.array(values, np.float32)
