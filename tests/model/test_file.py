import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from exporters.rtav import export_model
from rtavsr.errors import RtavsrError
from rtavsr.model import file
from rtavsr.model.file import BUNDLED_MODEL, load_model, write_container
from rtavsr.model.flatten import flatten
from rtavsr.model.quantising import Coded

CONTENT = BUNDLED_MODEL.read_bytes()


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.rtav"


def test_blocks_stay_in_8_bits_and_give_what_their_float32_copy_does(tmp_path):
    bundled = load_model()
    export_model(bundled, tmp_path / "wide.rtav")
    coded, wide = bundled.audio.projection, load_model(tmp_path / "wide.rtav").audio.projection
    assert isinstance(coded.blocks.squeeze, Coded) and isinstance(wide.blocks.squeeze, np.ndarray)
    x = np.random.default_rng(0).standard_normal((9, len(wide.weights[0])), np.float32)
    np.testing.assert_array_equal(coded.apply(x), wide.apply(x))


@pytest.mark.parametrize(("precision", "error"), [("f32", 1e-6), ("f16", 1e-3), ("i8", 1e-2)])
def test_what_is_exported_comes_back(model, scratch, precision, error):
    export_model(model, scratch, precision)
    (tensors, values), (expected, expected_values) = flatten(load_model(scratch)), flatten(model)
    assert values == expected_values
    assert tensors.keys() == expected.keys()
    for name, tensor in expected.items():
        assert tensors[name].dtype == tensor.dtype
        largest = np.abs(tensor[np.isfinite(tensor)]).max(initial=0)
        np.testing.assert_allclose(tensors[name], tensor, atol=error * largest)


def test_the_same_model_gives_the_same_bytes(model, tmp_path):
    for name in "ab":
        export_model(model, tmp_path / name, "i8")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@given(st.one_of(st.integers(0, 9000), st.integers(0, len(CONTENT) - 1)), st.integers(0, 7))
def test_any_flipped_bit_is_noticed(scratch, position, bit):
    damaged = bytearray(CONTENT)
    damaged[position] ^= 1 << bit
    scratch.write_bytes(damaged)
    with pytest.raises(RtavsrError, match="damaged"):
        load_model(scratch)


@given(st.integers(0, len(CONTENT) - 1))
def test_any_truncation_is_noticed(scratch, length):
    scratch.write_bytes(CONTENT[:length])
    with pytest.raises(RtavsrError, match="truncated"):
        load_model(scratch)


def test_a_newer_version_asks_for_an_upgrade(model, scratch, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        export_model(model, scratch)
    with pytest.raises(RtavsrError, match="upgrade rtavsr"):
        load_model(scratch)


def test_other_files_are_named_for_what_they_are(model, scratch):
    write_container(scratch, "checkpoint", *flatten(model))
    with pytest.raises(RtavsrError, match="rtavsr export"):
        load_model(scratch)
    safetensors.numpy.save_file({"x": np.zeros(3)}, scratch, {"rtavsr": json.dumps([1])})
    with pytest.raises(RtavsrError, match="not an rtavsr model"):
        load_model(scratch)
    with pytest.raises(RtavsrError, match="No such file"):
        load_model(scratch.with_name("absent"))


def test_parts_that_do_not_fit_are_refused(model, scratch):
    mixtures = dataclasses.replace(model.audio.mixtures, first=model.audio.mixtures.first + 1)
    broken = dataclasses.replace(model, audio=dataclasses.replace(model.audio, mixtures=mixtures))
    write_container(scratch, "model", *flatten(broken))
    with pytest.raises(RtavsrError, match=r"audio\.mixtures"):
        load_model(scratch)
