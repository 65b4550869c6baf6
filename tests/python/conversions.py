"""Converts recorded cases, and replays them on the result. The conformance tests share this."""

import json

import numpy as np

import weir

#: What must be fixed for some models, whose graphs look at their inputs' sizes.
SHAPES = {
    "hey_snips": {"inputs:0": [80, 40]},
    "precise_marvin": {"net_input:0": [1, 29, 13]},
    "arm_kws_lstm": {"wav_data:0": []},
    "mtcnn": {"min_size:0": [], "factor:0": []},
    "silero_vad": {"input": [1, 576]},
    "silero_vad_openvino_16k": {"input": [1, 576]},
}

#: The conversions that are refused, each with a part of the message.
REFUSED = {
    (name, suffix): word
    for name, word in {
        "arm_kws_lstm": "Mfcc",
        "guesslang": "list of string",
        "mtcnn": "differ in shape",
    }.items()
    for suffix in [".onnx", ".xml"]
}


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.fields = json.loads((folder / "case.json").read_text())
        self.path = folder / self.fields["model"]
        self.pairs = self.fields.get("state") or {}
        self.data = np.load(folder / "data.npz")

    def convert(self, target):
        """Returns the pairs of the new file."""
        fields = self.fields
        return weir.convert(
            self.path,
            target,
            signature=fields.get("signature"),
            inputs=list(fields["inputs"]),
            outputs=list(fields["outputs"]),
            init=fields.get("init"),
            state=self.pairs,
            shapes=SHAPES.get(self.folder.name),
        )

    def replay(self, step):
        """Calls `step(inputs)` for each recorded step, with no state, and compares its outputs."""
        fields = self.fields
        for number in range(fields["steps"]):
            inputs = {
                name: self.data[f"{number}/{key}"]
                for name, key in fields["inputs"].items()
                if name not in self.pairs
            }
            outputs = step(inputs)
            for name, key in fields["outputs"].items():
                got, want = np.asarray(outputs[name]), self.data[f"{number}/{key}"]
                where = f"'{name}' at step {number}"
                assert got.shape == want.shape, where
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, fields["rtol"], fields["atol"], err_msg=where)
                else:
                    np.testing.assert_array_equal(got, want, err_msg=where)
