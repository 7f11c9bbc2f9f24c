import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gamma_core.errors import InputError
from gamma_core.sweep.store import packs
from gamma_core.sweep.store.packs import CellCache, write_pack
from gamma_core.sweep.store.records import decode, encode


def cells(numbers):
    return {f"cell{n}": {"value": np.full(3, n)} for n in numbers}


def contents(folder):
    cache = CellCache(folder)
    return sorted(int(record["value"][0]) for _, record in cache.read(cache))


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


any_array = arrays.arrays(
    arrays.scalar_dtypes() | arrays.unicode_string_dtypes(),
    arrays.array_shapes(min_dims=0, min_side=0),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.text(), any_array | any_array.map(np.transpose), max_size=4))
def test_a_record_keeps_its_bits(record):
    restored = decode(bytearray(encode(record)))
    assert list(restored) == list(record)
    for name, array in record.items():
        copy = restored[name]
        assert (copy.dtype, copy.shape) == (array.dtype, array.shape)
        assert copy.tobytes() == array.tobytes()
        assert copy.flags.writeable
        assert copy.flags.aligned


def test_objects_are_not_stored(tmp_path):
    with pytest.raises(TypeError, match="names"):
        write_pack(tmp_path, {"cell": {"names": np.array(["a"], dtype=object)}})


def test_a_missing_folder_is_an_empty_cache(tmp_path):
    cache = CellCache(tmp_path / "none")
    assert len(cache) == 0
    with pytest.raises(KeyError):
        list(cache.read(["cell0"]))
    assert not (tmp_path / "none").exists()


def test_any_cut_or_flipped_byte_loses_that_pack_alone(tmp_path):
    write_pack(tmp_path, cells([0, 1]))
    (pack,) = tmp_path.iterdir()
    whole = pack.read_bytes()
    write_pack(tmp_path, cells([2]))
    for position in range(len(whole)):
        pack.write_bytes(whole[:position])
        assert list(CellCache(tmp_path)) == ["cell2"]
        pack.write_bytes(whole)
        flip(pack, position)
        assert list(CellCache(tmp_path)) == ["cell2"]


def test_rot_that_keeps_size_and_time_is_caught_on_reading(tmp_path):
    write_pack(tmp_path, cells([0]))
    (pack,) = tmp_path.iterdir()
    stat = pack.stat()
    flip(pack, -1)
    os.utime(pack, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(InputError, match="damaged"):
        contents(tmp_path)
    assert contents(tmp_path) == []


def test_a_copy_without_file_times_is_intact(tmp_path):
    write_pack(tmp_path / "a", cells([0, 1]))
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    assert contents(tmp_path / "b") == [0, 1]


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(packs, "FORMAT_VERSION", 2)
        write_pack(tmp_path, cells([0]))
    with pytest.raises(InputError, match="newer"):
        CellCache(tmp_path)


def test_compacting_leaves_few_files_and_every_cell_even_for_an_earlier_reader(tmp_path):
    for n in range(50):
        write_pack(tmp_path, cells([n, n + 1]))
    (tmp_path / "0123456789abcdef-01234567.partial").write_bytes(b"half")
    (tmp_path / "0123456789abcdef-01234567.pack").touch()
    reader = CellCache(tmp_path)
    CellCache(tmp_path).compact()
    assert len(list(tmp_path.iterdir())) == 1
    assert contents(tmp_path) == list(range(51))
    assert dict(reader.read(["cell7"]))["cell7"]["value"][0] == 7


def test_merging_leaves_full_packs_and_packs_being_written(tmp_path):
    write_pack(tmp_path, {"large": {"value": np.zeros(2_000_000)}})
    (tmp_path / "busy.partial").touch()
    before = set(tmp_path.iterdir())
    for n in range(40):
        write_pack(tmp_path, cells([n]))
    CellCache(tmp_path).merge()
    after = set(tmp_path.iterdir())
    assert before < after
    assert len(after) == 3


def test_retain_drops_every_copy_of_the_others(tmp_path):
    for numbers in ([0, 1], [1, 2], [3], [4]):
        write_pack(tmp_path, cells(numbers))
    cache = CellCache(tmp_path)
    cache.retain(["cell0", "cell3", "never stored"])
    assert sorted(cache.sizes) == ["cell0", "cell3"]
    assert contents(tmp_path) == [0, 3]


def test_a_full_disk_during_a_merge_loses_nothing(tmp_path):
    for n in range(40):
        write_pack(tmp_path, cells([n]))
    before = set(tmp_path.iterdir())
    script = "import sys, gamma_core.sweep.store.packs as p; p.CellCache(sys.argv[1]).compact()"
    merge = subprocess.run(
        [sys.executable, "-Bc", script, tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert "File too large" in merge.stderr
    assert set(tmp_path.iterdir()) == before
