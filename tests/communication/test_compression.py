import hypothesis.extra.numpy as arrays
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from dflnet import InputError
from dflnet.emulator.node import Node
from dflnet.parts import Compression
from tests.support.consensus import averaging, normal, spread
from tests.support.descent import points, quadratic
from tests.support.quadratic import optimum
from tests.support.runs import emulate, prepare, small

RING = {"kind": "ring", "nodes": 16}
KINDS = [{"kind": "top_k", "share": 0.3}, {"kind": "random_k", "share": 0.3}, {"kind": "quantize", "bits": 2}]


def round_trip(settings, vector):
    compression = Compression.model_validate(settings)
    parts = compression.compress(vector, np.random.default_rng(0))
    return compression.expand(parts, len(vector)), sum(part.nbytes for part in parts.values())


@given(
    st.sampled_from([*KINDS, *({"kind": "quantize", "bits": bits} for bits in (1, 3, 8))]),
    arrays.arrays(np.float32, st.integers(1, 600), elements=st.floats(-(2.0**100), 2.0**100, width=32)),
)
def test_the_error_is_never_longer_than_the_vector(settings, values):
    vector = torch.from_numpy(values)
    error = (round_trip(settings, vector)[0].double() - vector.double()).norm()
    assert error <= vector.double().norm() * (1 + 1e-6) + 1e-30


def test_top_k_keeps_the_largest():
    vector = torch.tensor([1.0, -5, 2, 4, -3])
    assert round_trip({"kind": "top_k", "share": 0.4}, vector)[0].tolist() == [0, -5, 0, 4, 0]


@pytest.mark.parametrize(("bits", "best"), [(1, 0.3634), (2, 0.1188), (3, 0.03744), (4, 0.01154)])
def test_quantize_is_near_the_best_uniform_quantizer_of_a_gaussian(bits, best):
    """The distortions are those of Max (1960)."""
    vector = torch.from_numpy(normal(1, 256 * 400)[0]).float()
    dense, size = round_trip({"kind": "quantize", "bits": bits}, vector)
    assert (dense - vector).square().mean().item() == approx(best, rel=0.2)
    assert size == len(vector) * bits / 8 + 4 * 400


def test_choco_keeps_the_mean_and_reaches_it_with_a_tenth_of_the_coordinates():
    values, protocol = normal(8, 20), {"kind": "choco", "gamma": 0.2}
    final = averaging(values, 600, topology=RING | {"nodes": 8}, protocol=protocol, compression="top_k")[0][
        -1
    ]
    assert final.mean(0) == approx(values.mean(0), abs=1e-12)
    assert spread(final) < 1e-17 * spread(values)


def test_choco_without_compression_is_gossip_with_a_step():
    def first(protocol):
        return averaging(normal(16, 3), 1, topology=RING, protocol=protocol)[0][0]

    assert np.array_equal(first({"kind": "choco", "gamma": 1}), first("gossip"))
    assert first({"kind": "choco", "gamma": 0.25}) == approx(0.75 * normal(16, 3) + 0.25 * first("gossip"))


@pytest.mark.parametrize(("compression", "rounds"), [("top_k", 120), ("random_k", 260), ("quantize", 120)])
def test_sab_still_reaches_the_optimum_of_a_directed_graph_with_lost_messages(compression, rounds):
    settings = {"kind": compression} | ({} if compression == "quantize" else {"share": 0.3})
    shards, engine, _ = emulate(quadratic(rounds=rounds, lr=0.2, compression=settings, links={"loss": 0.1}))
    assert np.abs(points(engine) - optimum([shards.of(node) for node in range(6)])).max() < 1e-3


@pytest.mark.parametrize(
    "trouble",
    [
        {"links": {"loss": 0.3}},
        {"links": {"deadline": 1, "jitter": 3, "late": "deliver", "max_age": 1}},
        {"links": {"deadline": 1, "slow_nodes": [{"nodes": [1], "seconds": 2.5}]}},
        {"dynamics": {"churn": {"node_failure": 0.2, "node_return": 0.7, "link_failure": 0.3}}},
    ],
    ids=["loss", "delay", "slow node", "churn"],
)
def test_what_a_receiver_expands_is_always_the_senders_public_copy(trouble, monkeypatch):
    from dflnet.emulator.compressor import Compressor

    compress, expand, public, checked = Compressor.compress, Compressor.expand, {}, []

    def note(self, *arguments):
        found = compress(self, *arguments)
        public[self._node] = found[2]["model"]
        return found

    def compare(self, sender, message):
        dense = expand(self, sender, message)
        checked.append(("model" in message, torch.equal(dense["model"], public[sender])))
        return dense

    monkeypatch.setattr(Compressor, "compress", note)
    monkeypatch.setattr(Compressor, "expand", compare)
    emulate(small(rounds=15, protocol="gossip", compression="top_k", **trouble))
    assert set(checked) == {(True, True), (False, True)}


class Halves(Compression):
    def compress(self, vector, rng):
        return {"values": vector.half()}

    def expand(self, parts, length):
        return parts["values"]


@pytest.mark.parametrize(
    ("compression", "share"),
    [
        ({"kind": Halves}, 1 / 2),
        ({"kind": "top_k", "share": 0.05}, 1 / 10),
        ("random_k", 1 / 10),
        ("quantize", 1 / 8),
    ],
)
def test_bytes_are_counted_as_sent(compression, share, monkeypatch):
    receive, carried = Node.receive, []
    monkeypatch.setattr(
        Node, "receive", lambda n, arm, data: (carried.append(len(data)), receive(n, arm, data))
    )
    config = small(rounds=5, protocol="gossip", model={"kind": "mlp", "hidden": 64}, compression=compression)
    traffic = emulate(config)[2][-2].stats.arms["clean"].traffic()
    assert sum(traffic.sent_bytes) == sum(traffic.received_bytes) == sum(carried)
    dense = 4 * (257 * 64 + 65 * 4)
    assert carried == approx([dense] * 10 + [share * dense] * 40, rel=0.05)


def test_compression_with_sampled_peers_is_refused_with_the_cause():
    with pytest.raises(InputError, match="sampled peers would each need the whole vector"):
        prepare(small(compression="top_k", peers="random"))
