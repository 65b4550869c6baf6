"""weir.ray on a real Ray cluster, which these tests start on loopback. `./dev ray` runs them."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

import weir

MODEL = Path(__file__).resolve().parents[2] / "examples/denoiser/saved_model"
CALLERS = ["a", "b", "c", "d", "e"]
STEPS = 30


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    # Ray asks cloud metadata servers where it runs, even with its statistics off, unless this file says.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("HOME", str(home))
        environment.setenv("RAY_USAGE_STATS_ENABLED", "0")
        environment.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system: use loopback only.
        import ray

        ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=100 << 20)
        yield ray
        ray.shutdown()


@pytest.fixture(scope="module")
def model():
    return weir.load(MODEL)


@pytest.fixture
def pool(ray, model):
    from weir.ray import Pool

    with Pool(model, workers=2, snapshot_every=7) as pool:
        yield pool


def inputs(caller, step):
    return {"noisy": np.random.default_rng([ord(caller), step]).normal(0, 0.1, (1, 256)).astype(np.float32)}


def expect_undisturbed(model, caller, results):
    stream = model.stream()
    for step, result in enumerate(results):
        np.testing.assert_allclose(result["clean"], stream.step(inputs(caller, step))["clean"], atol=1e-6)


def test_streams_recover_from_a_killed_worker(ray, model, pool):
    results = []
    for step in range(STEPS):
        if step == 19:
            victim = pool.actors[0]
            os.kill(ray.get(victim.__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL)
        results.append(pool.step_many({caller: inputs(caller, step) for caller in CALLERS}))
    assert pool.actors[0] is not victim
    assert [pool.worker_of(caller) for caller in CALLERS] == [0, 1, 0, 1, 0]
    for caller in CALLERS:
        expect_undisturbed(model, caller, [result[caller] for result in results])


def test_a_stream_moves_between_queued_steps(model, pool):
    futures = []
    for step in range(STEPS):
        futures.append(pool.submit("a", inputs("a", step)))
        if step % 10 == 4:
            pool.move("a", 1 - pool.worker_of("a"))
    assert pool.worker_of("a") == 1
    expect_undisturbed(model, "a", [future.result() for future in futures])


def test_a_stream_leaves_and_returns_by_snapshot(model, pool):
    first = pool.step("a", inputs("a", 0))
    snapshot = pool.snapshot("a")
    assert pool.close("a") == snapshot
    with pytest.raises(weir.Error, match="no stream 'a'"):
        pool.snapshot("a")
    with pytest.raises(weir.Error):
        pool.open("a", snapshot[:-1])
    pool.open("a", snapshot)
    expect_undisturbed(model, "a", [first, pool.step("a", inputs("a", 1))])


def test_a_bad_input_fails_only_its_own_step(model, pool):
    results = pool.step_many(
        {"a": {"noisy": np.zeros(3, np.float32)}, "b": inputs("b", 0), "c": inputs("c", 0)}
    )
    assert isinstance(results["a"], weir.Error) and "[1,256]" in str(results["a"])
    expect_undisturbed(model, "c", [results["c"]])
    expect_undisturbed(model, "a", [pool.step("a", inputs("a", 0))])
