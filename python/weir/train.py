"""Trains or fine-tunes a model's weights.

trainer = Trainer(model, Loss("squared_error"), Optimizer("adam", rate=1e-3))
trainer.fit(batches, epochs=10)
tuned = trainer.model()
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from weir import _native
from weir._model import Inputs, Model
from weir._native import (
    cycle_rate,
    exponential_rate,
    inverse_rate,
    piecewise_rate,
    polynomial_rate,
    ramp_rate,
    sigmoid_rate,
    step_rate,
)
from weir._options import Path

__all__ = [
    "History",
    "Loss",
    "Optimizer",
    "Progress",
    "Trainer",
    "cycle_rate",
    "exponential_rate",
    "inverse_rate",
    "piecewise_rate",
    "polynomial_rate",
    "ramp_rate",
    "sigmoid_rate",
    "step_rate",
]


@dataclasses.dataclass(frozen=True)
class Loss:
    """One term of what training minimises: a mean over all examples."""

    kind: str = "squared_error"
    #: The model's output. It may be left out if there is only one.
    output: str = ""
    #: The name under which each batch holds the wanted values. The default is the output's own.
    target: str = ""
    #: If not empty, the name under which each batch holds a factor for each example's loss.
    mask: str = ""
    weight: float = 1
    #: Where "huber" turns linear, or the weight of positive targets in "weighted_cross_entropy".
    parameter: float = 1


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """How gradients change the weights. None stands for the kind's own default."""

    kind: str = "adam"
    #: A number, or a function of the count of updates so far.
    rate: float | Callable[[int], float] = 0.001
    beta1: float = 0.9
    beta2: float | None = None
    epsilon: float = 1e-7
    weight_decay: float | None = None


@dataclasses.dataclass(frozen=True)
class Progress:
    """Where `Trainer.fit` stands after an update."""

    epoch: int
    #: How many of this epoch's batches are done, and how many it has.
    batch: int
    batches: int
    loss: float


@dataclasses.dataclass(frozen=True)
class History:
    """The loss of each update, and the means for each whole epoch."""

    losses: list[float]
    epoch_losses: list[float]
    validation_losses: list[float]


class Trainer:
    """Trains a copy of a model's weights. A batch maps the model's inputs, and the targets, to arrays.

    Args:
        model: It stays as it is.
        loss: One term, or several to add up.
        optimizer: The default is Adam.
        trainable: Names from `model.weights`. The default is `model.trainable`.
        l1: The factor of the weights' summed magnitudes, which are added to the loss.
        l2: Likewise for their squares.
        clip_value: If positive, bounds each element of the gradients.
        clip_norm: If positive, then bounds their length all together.
        through_time: Each batch stacks several steps along a new first axis, as for `Stream.run`. Gradients
            flow back through those, and the state carries on into the next batch.
    """

    def __init__(
        self,
        model: Model,
        loss: Loss | Sequence[Loss] | None = None,
        optimizer: Optimizer | None = None,
        *,
        trainable: Iterable[str] | None = None,
        l1: float = 0,
        l2: float = 0,
        clip_value: float = 0,
        clip_norm: float = 0,
        through_time: bool = False,
    ) -> None:
        losses = list(loss) if isinstance(loss, Sequence) else [loss or Loss()]
        optimizer = optimizer or Optimizer()
        rate = optimizer.rate if callable(optimizer.rate) else _native.fixed_rate(optimizer.rate)
        names = None if trainable is None else list(trainable)
        self._native = _native.Trainer(
            model._native, losses, optimizer, rate, names, l1, l2, clip_value, clip_norm, through_time
        )

    def step(self, batch: Inputs) -> float:
        """Makes one update, and returns the loss before it."""
        return self._native.step(dict(batch))

    def evaluate(self, batches: Iterable[Inputs]) -> float:
        """The mean loss over `batches`, in order and from the initial state. Nothing changes."""
        return self._native.evaluate([dict(batch) for batch in batches])

    def fit(
        self,
        batches: Iterable[Inputs],
        epochs: int = 1,
        validation: Iterable[Inputs] = (),
        callback: Callable[[Progress], bool | None] | None = None,
        progress: bool = True,
    ) -> History:
        """Goes through `batches` in order, starting each epoch from the model's initial state.

        Training stops if `callback` returns False. With `progress`, a terminal shows a bar.
        """

        # It is called even with no callback, which lets Ctrl-C through.
        def goes_on(epoch: int, batch: int, count: int, loss: float) -> bool:
            answer = callback(Progress(epoch, batch, count, loss)) if callback else None
            return answer is None or bool(answer)

        training, held_out = ([dict(batch) for batch in each] for each in (batches, validation))
        return History(*self._native.fit(training, epochs, held_out, goes_on, progress))

    def reset_state(self) -> None:
        """Returns the model's state, but not its weights, to the initial values."""
        self._native.reset_state()

    @property
    def updates(self) -> int:
        """How many updates have been made."""
        return self._native.updates()

    def model(self) -> Model:
        """A new model with the present weights."""
        return Model(self._native.model())

    def save_checkpoint(self, path: Path) -> None:
        """Atomically writes all that `load_checkpoint` needs to go on exactly as this trainer would."""
        self._native.save_checkpoint(path)

    def load_checkpoint(self, path: Path) -> None:
        """Refuses a damaged checkpoint, or one of another model, optimizer or choice of weights."""
        self._native.load_checkpoint(path)
