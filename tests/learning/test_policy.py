"""Stored policies. Nothing here needs torch."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import marcnet
from marcnet import InputError
from marcnet.behaviors.ddpg import normalize, reward
from marcnet.fleet import bundle
from marcnet.learning import policy
from marcnet.topology.experiment import Experiment

USE = {"defaults.behavior.policy": "policy.npz"}
EDGES = [["a", "b"], ["b", "a"], ["liar", "a"], ["liar", "b"]]


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    index = json.loads(bytes(arrays["index"]))
    change(index, arrays)
    np.savez(path, **arrays | {"index": np.frombuffer(json.dumps(index).encode(), np.uint8)})


def test_weights_and_reward_by_hand():
    weights = normalize(np.array([0.2, 0.6, 0.0]), 3)
    np.testing.assert_allclose(weights, [0.1875, 0.5625, 0])
    assert reward(weights, np.array([0.1, 0.02, 9]), 20) == pytest.approx(100 * np.exp(-0.6) - 50)


def test_the_sample_policy_opens_and_shuts_out_the_liar(trio):
    stored = policy.read(trio.with_name("policy.npz"))
    entry = policy.Entry("d-ddpg", "a", ("b", "liar"), 1, (0, 1), (3, 8, 8, 2), 500)
    assert stored["d-ddpg", "a"].entry == entry
    assert trio.with_name("policy.npz").stat().st_size < 3000
    run = marcnet.sim(trio, USE)
    assert run.summary["agreed"]
    assert run.agent("a").weights[1:].mean(axis=0) == pytest.approx([2 / 3, 0], abs=0.02)


def test_the_sample_checkpoint_holds_all_that_training_needs(trio):
    arrays = policy.read(trio.with_name("checkpoint.npz"))["d-ddpg", "b"].arrays
    shapes = {"buffer": (100, 9), "updates": ()}
    for suffix in ("", "-target", "-mean", "-square"):
        shapes |= {f"actor{suffix}": (122,), f"critic{suffix}": (129,)}
    assert {name: array.shape for name, array in arrays.items()} == shapes
    bare = policy.read(trio.with_name("policy.npz"))["d-ddpg", "b"]
    np.testing.assert_array_equal(arrays["actor"], bare.arrays["actor"])


def test_a_sweep_gives_each_trial_what_it_gets_alone(trio):
    spreads = marcnet.sweep(trio, 6, set=USE, workers=1).trials()["spread"]
    assert spreads[4] == pytest.approx(marcnet.sim(trio, USE, trial=4).summary["spread"])


def test_a_silent_neighbor_gets_no_weight_and_a_wild_one_overflows_nothing(trio):
    crashed = marcnet.sim(trio, USE | {"agents.b.fault": "crash"}).agent("a")
    np.testing.assert_allclose(crashed.weights[-1], [0, 0.5])
    wild = marcnet.sim(trio, USE | {"agents.liar.fault": {"kind": "random", "high": 1e99}})
    assert np.isfinite(wild.agent("a").weights[1:]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"graph.edges": EDGES[:-1]}, "agent b hearing a, liar, but here it hears a;"),
        ({"graph.edges": [*EDGES, ["a", "c"]]}, "has no d-ddpg actor for agent c"),
        ({"defaults.initial": [0, 1]}, "states of size 1, not 2"),
        ({"run.space": "circle"}, "another run.space"),
        ({"agents.liar.fault": "learnable"}, "agents.liar: learnable has no policy yet"),
        ({"defaults.behavior.policy": "trio.toml"}, "is damaged or is not a policy"),
        ({"defaults.behavior.policy": "later"}, "`marcnet train .*trio.toml --out .*later`"),
        ({"defaults.behavior.memory": 10}, "memory must hold a minibatch"),
    ],
)
def test_what_does_not_fit_is_refused_before_anything_starts(trio, settings, message):
    with pytest.raises(InputError, match=message):
        marcnet.sim(trio, USE | settings)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index, _: index.update(format=2, entries=None), "format 2; upgrade"),
        (lambda _, arrays: arrays["0/actor"].fill(np.nan), "agent a is not finite"),
        (lambda _, arrays: arrays.update({"0/actor": np.zeros(5)}), "damaged"),
        (lambda _, arrays: arrays.update({"0/actor": np.array([{}])}), "damaged"),  # a pickle
        (lambda _, arrays: arrays.pop("1/actor"), "damaged"),
    ],
)
def test_a_bad_file_is_refused(trio, change, message):
    rewrite(trio.with_name("policy.npz"), change)
    with pytest.raises(InputError, match=message):
        marcnet.sim(trio, USE)


def test_a_partial_copy_or_another_numpy_file_is_refused(trio):
    whole, other = trio.with_name("policy.npz").read_bytes(), io.BytesIO()
    np.save(other, np.zeros(3))
    for number, content in enumerate([b"", whole[:1000], whole[1000:], other.getvalue()]):
        Path(f"{number}.npz").write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            policy.read(Path(f"{number}.npz"))


def test_only_the_policy_of_a_training_folder_goes_to_a_car(trio, workdir):
    topology = Experiment(trio, {"defaults.behavior.policy": str(trio.parent)}).topology()
    expected = marcnet.sim(topology).states
    (blob,) = bundle.files(map(Path, topology.files)).values()
    assert blob.source == trio.with_name("policy.npz")
    there = trio.with_name("policy.npz").rename(workdir / "on-the-car.npz")
    moved = replace(
        topology.moved(lambda path: str(there) if path == str(blob.source) else path),
        source="gone.toml",
    )
    np.testing.assert_array_equal(marcnet.sim(moved).states, expected)


def test_without_torch_a_policy_runs_and_training_says_what_to_install(trio, cli, without_torch):
    refused = cli("train", trio, env=without_torch)
    assert refused.status == 2
    assert "pip install torch" in refused.stderr
    real = cli("up", trio, "--set", "defaults.behavior.policy=trio", "--json", env=without_torch)
    assert real.status == 0
    simulated = marcnet.sim(trio, USE).states
    np.testing.assert_allclose(marcnet.load(real.json["run"]).states, simulated, atol=1e-12)


def test_up_with_no_policy_says_what_to_run(trio, cli):
    refused = cli("up", trio)
    assert refused.status == 2
    assert f"run `marcnet train {shlex.quote(str(trio))}`" in refused.stderr
