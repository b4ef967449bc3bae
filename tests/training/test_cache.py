import os

import numpy as np
import pytest

from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.cache import cached

ENTRY_BYTES = 10_000


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RTAVSR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RTAVSR_CACHE_GB", str(10 * ENTRY_BYTES / 1e9))
    return tmp_path / "cache"


def is_hit(key, kind="audio", size=ENTRY_BYTES):
    computed, expected = [], np.full(size, key, np.uint8)

    def compute():
        computed.append(key)
        return {"samples": expected}

    np.testing.assert_array_equal(cached(kind, key, compute)["samples"], expected)
    return not computed


def entries(cache):
    return list(cache.glob("*/[!.]*"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: bytes(4),
        lambda content: bytes(len(content)),
        lambda content: content[:-1],
        lambda content: content[:5000] + b"!" + content[5001:],
    ],
)
def test_damage_is_a_miss_and_is_mended(cache, damage):
    assert [is_hit(1), is_hit(1)] == [False, True]
    (entry,) = entries(cache)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_hit(1), is_hit(1)] == [False, True]


def test_it_stays_within_its_limit_and_keeps_what_is_used(cache):
    is_hit(0)
    for key in range(1, 30):
        for entry in entries(cache):  # time passes, however coarse the file system's clock
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        assert is_hit(0)
        assert not is_hit(key, kind=("audio", "lips")[key % 2])
        assert sum(entry.stat().st_size for entry in entries(cache)) <= 10 * ENTRY_BYTES
    assert is_hit(28) and not is_hit(2)


def test_an_entry_beyond_the_limit_displaces_nothing():
    is_hit(1)
    assert [is_hit(2, size=11 * ENTRY_BYTES) for _ in range(2)] == [False, False]
    assert is_hit(1)


def test_only_its_own_entries_are_deleted(cache, monkeypatch):
    is_hit(1)
    others = {cache / "photos" / ("a" * 32), cache / "audio" / "notes.txt"}
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"mine")
    monkeypatch.setenv("RTAVSR_CACHE_GB", "0")
    is_hit(2, size=2 * ENTRY_BYTES)
    assert set(entries(cache)) == others


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_bytes(b"not a folder")
    assert [is_hit(1), is_hit(1)] == [False, False]


@pytest.mark.parametrize("limit", ["2 GB", "-1", "nan"])
def test_a_bad_limit_is_named(monkeypatch, limit):
    monkeypatch.setenv("RTAVSR_CACHE_GB", limit)
    with pytest.raises(RtavsrError, match="RTAVSR_CACHE_GB"):
        is_hit(1)
