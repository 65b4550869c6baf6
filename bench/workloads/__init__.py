"""What is timed. Each workload is a case folder, as `weir check` and `weir bench` take."""

import functools
import itertools
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.workloads import cases, keras_layers, networks, single_ops

GROUPS = {
    "stateful": "Published models that carry state: µs a step",
    "stateless": "Other published models: µs a step",
    "streams": "64 streams, which Weir steps together and a peer one at a time: µs a stream and step",
    "batched": "64 streams, which a peer takes as one batch: µs a stream and step",
    "recording": "An hour of audio, which Weir takes in one call and a peer step by step: µs a step",
    "recurrent": "Keras recurrent layers over 200 frames: µs a call",
    "sample": "An LSTM of 16 units, one sample at a time: µs a step",
    "large": "Large networks with random weights: µs a step",
    "varying": "Inputs whose length changes at every call: µs a call",
    "ops": "Single ops: µs a call",
}
# The file holds this one's state in variables, which its case.json cannot show.
STATEFUL_WITHOUT_PAIRS = ["dtln_saved_model"]


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    folder: Path
    #: Fills an empty folder with the case.
    generate: Callable[[Path], None] | None = None
    threads: int = 1
    #: For Weir's runner.
    flags: tuple[str, ...] = ()
    #: What the peers run instead, and for how many streams it stands.
    batched: "tuple[Workload, int] | None" = None

    def prepare(self) -> None:
        if self.batched:
            self.batched[0].prepare()
        if self.generate is None or self.folder.exists():
            return
        unfinished = self.folder.with_name(self.folder.name + ".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        self.generate(unfinished)
        unfinished.rename(self.folder)

    @functools.cached_property
    def case(self) -> Any:
        return json.loads((self.folder / "case.json").read_text())

    @property
    def is_onnx(self) -> bool:
        return str(self.case["model"]).endswith(".onnx")

    @property
    def has_state_pairs(self) -> bool:
        return bool(self.case.get("state"))

    @property
    def has_xla_signature(self) -> bool:
        return self.group == "recurrent"

    @property
    def reports_load(self) -> bool:
        return self.group in ("stateful", "stateless")


def published_workloads(corpus: Path) -> list[Workload]:
    models = [
        Workload(file.parent.name, "stateless", file.parent) for file in sorted(corpus.glob("*/case.json"))
    ]
    stateful = [m for m in models if m.has_state_pairs or m.name in STATEFUL_WITHOUT_PAIRS]
    return [replace(m, group="stateful") for m in stateful] + [m for m in models if m not in stateful]


def all_workloads(corpus: Path, cache: Path) -> list[Workload]:
    def generated(name: str, group: str, generate: Callable[[Path], None]) -> Workload:
        return Workload(name, group, cache / name, generate)

    workloads = published_workloads(corpus)
    for model in [workload for workload in workloads if workload.group == "stateful"]:
        together = replace(model, name=f"{model.name}_64_streams", group="streams", flags=("streams",))
        workloads.append(together)
        if model.name == "silero_vad":  # The only one whose file leaves the batch size free.
            name = "silero_vad_batch_64"
            as_one = generated(name, "batched", functools.partial(cases.write_silero_batch, model.folder, 64))
            workloads.append(replace(together, name=name, group="batched", batched=(as_one, 64)))
            workloads.append(replace(model, name="silero_vad_one_hour", group="recording", flags=("hour",)))
    for kind, units, batch in itertools.product(keras_layers.KINDS, (16, 128, 512), (1, 32)):
        generate = functools.partial(keras_layers.generate, kind=kind, units=units, batch=batch)
        workloads.append(generated(f"{kind}_{units}_batch_{batch}", "recurrent", generate))
    workloads.append(generated("lstm_16_one_sample", "sample", networks.sample_lstm))
    for network in (networks.mobilenet_v2, networks.resnet_50, networks.encoder, networks.decoder):
        workload = generated(network.__name__, "large", network)
        workloads += [workload, replace(workload, name=f"{workload.name}_2_threads", threads=2)]
    workloads.append(generated("encoder_varying_length", "varying", networks.encoder_of_varying_length))
    workloads.append(generated("gru_varying_length", "varying", networks.gru_of_varying_length))
    for op, size in itertools.product(single_ops.OPS, single_ops.SIZES):
        generate = functools.partial(single_ops.generate, op=op, size=size)
        workloads.append(generated(f"op_{op}_{size}", "ops", generate))
    return workloads
