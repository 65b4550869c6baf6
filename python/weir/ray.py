"""Spreads a model's streams over Ray actors. Needs the extra `weir[ray]`."""

import collections
import copy
import itertools
import threading
from collections.abc import Hashable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray

from weir._error import Error, ErrorCode
from weir._model import Inputs, Model, Outputs, Stream

__all__ = ["Pool"]

# How often a batch is sent, each time to a new actor, before its steps fail.
_ATTEMPTS = 3


class _History(NamedTuple):
    """What rebuilds a stream: its last snapshot, if any, and the inputs of each step since."""

    snapshot: bytes | None
    inputs: list[Inputs]


class _Request(NamedTuple):
    key: int
    #: Sent only if the actor does not hold the stream.
    history: _History | None
    #: None asks for no step.
    inputs: Inputs | None
    wants_snapshot: bool
    leaves: bool


class _Reply(NamedTuple):
    result: Outputs | Error | None
    snapshot: bytes | None


class _Actor:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._streams: dict[int, Stream] = {}

    def serve(self, requests: list[_Request]) -> list[_Reply]:
        for request in requests:
            if request.history is not None:
                self._streams[request.key] = self._rebuild(request.history)
        steps = {request.key: request.inputs for request in requests if request.inputs is not None}
        streams = [self._streams[key] for key in steps]
        results = dict(zip(steps, self._model.step_many(streams, list(steps.values()))))
        replies = []
        for request in requests:
            stream = self._streams.pop(request.key) if request.leaves else self._streams[request.key]
            replies.append(
                _Reply(results.get(request.key), stream.snapshot() if request.wants_snapshot else None)
            )
        return replies

    def _rebuild(self, history: _History) -> Stream:
        stream = self._model.stream()
        if history.snapshot is not None:
            stream.restore(history.snapshot)
        for inputs in history.inputs:
            stream.step(inputs)
        return stream


@dataclass
class _Job:
    """A step, which gives its outputs. Without inputs it gives a snapshot."""

    inputs: Inputs | None = None
    leaves: bool = False
    next_worker: int | None = None
    future: Future[Any] = field(default_factory=Future)


@dataclass(eq=False)
class _Record:
    """What the pool knows of a stream."""

    key: int
    worker: int
    history: _History
    #: The actor that has the stream's state, if any has.
    holder: Any = None
    jobs: collections.deque[_Job] = field(default_factory=collections.deque)


class Pool:
    """Routes streams to actors by id. Each actor steps all of its waiting streams together.

    The pool keeps each stream's last snapshot and the inputs since. When an actor dies, a new one rebuilds
    its streams from those, and callers notice only the delay. Any thread may call the pool.

    Args:
        model: Each actor loads it from the same path.
        workers: How many actors to start.
        snapshot_every: The most steps that a recovery replays for one stream.
        actor_options: For Ray, such as `num_cpus` or `scheduling_strategy`.
    """

    def __init__(self, model: Model, workers: int, snapshot_every: int = 100, **actor_options: Any) -> None:
        if workers < 1 or snapshot_every < 1:
            raise ValueError("workers and snapshot_every must be at least 1")
        self._model = model
        self._snapshot_every = snapshot_every
        self._actor_class = ray.remote(_Actor).options(**{"num_cpus": 1, **actor_options})
        #: Ray's handle of each worker's present actor.
        self.actors: list[Any] = [self._actor_class.remote(model) for _ in range(workers)]
        self._changed = threading.Condition()
        self._records: dict[Hashable, _Record] = {}
        self._keys = itertools.count()
        self._stream_counts = [0] * workers
        self._waiting: list[list[_Record]] = [[] for _ in range(workers)]
        self._unfinished = 0
        self._is_closed = False
        self._threads = [threading.Thread(target=self._serve, args=(w,), daemon=True) for w in range(workers)]
        for thread in self._threads:
            thread.start()

    def open(self, stream_id: Hashable, snapshot: bytes | None = None) -> None:
        """Puts a new stream on the worker that has the fewest. A first step does so too."""
        if snapshot is not None:
            self._model.stream().restore(snapshot)  # Refused here, it cannot fail a batch of other streams.
        with self._changed:
            if stream_id in self._records:
                raise Error(f"stream {stream_id!r} is already open", ErrorCode.FAILED_PRECONDITION)
            worker = self._stream_counts.index(min(self._stream_counts))
            self._stream_counts[worker] += 1
            self._records[stream_id] = _Record(next(self._keys), worker, _History(snapshot, []))

    def submit(self, stream_id: Hashable, inputs: Inputs) -> Future[Outputs]:
        """Queues a step. Those of one stream run in order."""
        job = _Job(copy.deepcopy(dict(inputs)))
        with self._changed:
            if stream_id not in self._records:
                self.open(stream_id)
            return self._queue(stream_id, job)

    def step(self, stream_id: Hashable, inputs: Inputs) -> Outputs:
        return self.submit(stream_id, inputs).result()

    def step_many(self, inputs: Mapping[Any, Inputs]) -> dict[Any, Outputs | BaseException]:
        """For each stream id, its outputs or the error that it met."""
        with self._changed:
            futures = {stream_id: self.submit(stream_id, each) for stream_id, each in inputs.items()}
        return {stream_id: future.exception() or future.result() for stream_id, future in futures.items()}

    def snapshot(self, stream_id: Hashable) -> bytes:
        """The state after the steps submitted so far."""
        return bytes(self._queue(stream_id, _Job()).result())

    def worker_of(self, stream_id: Hashable) -> int:
        with self._changed:
            return self._record(stream_id).worker

    def move(self, stream_id: Hashable, worker: int) -> None:
        """Hands a stream to another worker, after the steps submitted so far."""
        if not 0 <= worker < len(self.actors):
            raise ValueError(
                f"the workers are numbered from 0 to {len(self.actors) - 1}, so there is no {worker}"
            )
        self._queue(stream_id, _Job(leaves=True, next_worker=worker)).result()

    def close(self, stream_id: Hashable) -> bytes:
        """Forgets a stream after the steps submitted so far, and returns its last state."""
        with self._changed:
            future = self._queue(stream_id, _Job(leaves=True))
            del self._records[stream_id]
        return bytes(future.result())

    def shutdown(self) -> None:
        """Finishes what has been submitted, and stops the actors."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        for actor in self.actors:
            ray.kill(actor)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()

    def _record(self, stream_id: Hashable) -> _Record:
        if stream_id not in self._records:
            raise Error(f"there is no stream {stream_id!r}", ErrorCode.NOT_FOUND)
        return self._records[stream_id]

    def _queue(self, stream_id: Hashable, job: _Job) -> Future[Any]:
        with self._changed:
            if self._is_closed:
                raise Error("the pool has shut down", ErrorCode.FAILED_PRECONDITION)
            record = self._record(stream_id)
            job.future.set_running_or_notify_cancel()  # Later steps build on it, so it cannot be cancelled.
            record.jobs.append(job)
            self._unfinished += 1
            if len(record.jobs) == 1:
                self._waiting[record.worker].append(record)
                self._changed.notify_all()
        return job.future

    def _serve(self, worker: int) -> None:
        """Sends an actor the oldest job of each of its waiting streams, over and over."""
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._waiting[worker] or (self._is_closed and not self._unfinished)
                )
                records, self._waiting[worker] = self._waiting[worker], []
            if not records:
                return
            jobs = [record.jobs[0] for record in records]
            try:
                outcomes = [self._note(*pair) for pair in zip(records, self._send(worker, records))]
            except Exception as error:
                outcomes = [error] * len(records)
                for record in records:
                    record.holder = None
            with self._changed:
                for record in records:
                    self._advance(record)
                self._changed.notify_all()
            for job, outcome in zip(jobs, outcomes):
                (job.future.set_exception if isinstance(outcome, Exception) else job.future.set_result)(
                    outcome
                )

    def _send(self, worker: int, records: list[_Record], attempts: int = _ATTEMPTS) -> list[_Reply]:
        actor = self.actors[worker]
        requests = []
        for record in records:
            job = record.jobs[0]
            history = None if record.holder is actor else record.history
            wants_snapshot = job.inputs is None or len(record.history.inputs) >= self._snapshot_every
            requests.append(_Request(record.key, history, job.inputs, wants_snapshot, job.leaves))
        try:
            return list(ray.get(actor.serve.remote(requests)))
        except ray.exceptions.RayActorError:
            ray.kill(actor)  # It may only be out of reach.
            self.actors[worker] = self._actor_class.remote(self._model)
            if attempts == 1:
                raise
        return self._send(worker, records, attempts - 1)

    def _note(self, record: _Record, reply: _Reply) -> Any:
        """Brings the record up to date with its oldest job, and returns that job's outcome."""
        job = record.jobs[0]
        record.holder = None if job.leaves else self.actors[record.worker]
        if reply.snapshot is not None:
            record.history = _History(reply.snapshot, [])
        elif job.inputs is not None and not isinstance(reply.result, Error):
            record.history.inputs.append(job.inputs)
        return reply.snapshot if job.inputs is None else reply.result

    def _advance(self, record: _Record) -> None:
        job = record.jobs.popleft()
        self._unfinished -= 1
        if job.leaves:
            self._stream_counts[record.worker] -= 1
        if job.next_worker is not None:
            record.worker = job.next_worker
            self._stream_counts[record.worker] += 1
        if record.jobs:
            self._waiting[record.worker].append(record)
