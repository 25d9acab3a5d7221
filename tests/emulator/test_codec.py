import contextlib
import struct

import msgpack
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from dflnet.emulator.codec import Message, MessageError, decode, encode

TENSORS = arrays.arrays(
    st.sampled_from(["float16", "float32", "float64", "uint8", "int32", "int64", "bool"]),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
).map(torch.tensor)
COUNTS = st.integers(0, 10**6)
MESSAGES = st.builds(
    Message, COUNTS, COUNTS, COUNTS, st.dictionaries(st.text(max_size=5), TENSORS, max_size=3)
)
ANYTHING = st.recursive(
    st.none() | st.integers(-(2**63), 2**63) | st.binary(max_size=8) | st.sampled_from(["float32", "x"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
)


@given(MESSAGES)
def test_a_message_survives_bit_for_bit(message):
    back = decode(encode(message))
    assert back[:3] == message[:3]
    assert list(back.payload) == list(message.payload)
    for name, tensor in message.payload.items():
        assert (back.payload[name].dtype, back.payload[name].shape) == (tensor.dtype, tensor.shape)
        assert back.payload[name].numpy().tobytes() == tensor.numpy().tobytes()


def test_plain_msgpack_reads_it():
    transposed = torch.tensor([[1.0, 2.0], [3.0, 4.0]]).T
    content = msgpack.unpackb(encode(Message(3, 7, 0, {"model": transposed})))
    assert content == [1, 3, 7, 0, {"model": ["float32", [2, 2], struct.pack("<4f", 1, 3, 2, 4)]}]


@given(MESSAGES, st.data())
def test_a_cut_message_is_refused(message, data):
    whole = encode(message)
    with pytest.raises(MessageError):
        decode(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(MESSAGES, st.lists(st.tuples(st.integers(0), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_garbled_message_is_read_or_refused(message, edits):
    data = bytearray(encode(message))
    for position, byte in edits:
        data[position % len(data)] = byte
    with contextlib.suppress(MessageError):
        assert all(isinstance(tensor, torch.Tensor) for tensor in decode(bytes(data)).payload.values())


@given(ANYTHING, ANYTHING, ANYTHING)
def test_a_tensor_of_any_structure_is_read_or_refused(dtype, shape, raw):
    with contextlib.suppress(MessageError):
        assert decode(msgpack.packb([1, 0, 1, 0, {"x": [dtype, shape, raw]}])).payload["x"].nbytes == len(raw)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (msgpack.packb([2, 0, 1, 0, {}]), "version 2"),
        (msgpack.packb([1, 0, 1, 0, {"x": ["float32", [10**9], b""]}]), "0 bytes are not"),
        (b"\xdd\xff\xff\xff\xff", "not msgpack"),
        (b"\x91" * 100_000, "not msgpack"),
    ],
    ids=["version", "huge tensor", "huge array", "deep"],
)
def test_it_says_why_it_refuses(data, cause):
    with pytest.raises(MessageError, match=cause):
        decode(data)
