"""A damaged cache of compiled kernels is built again."""

import numba
import pytest

from nforest.kernels.jit import kernel

DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed inside": lambda data: data[: len(data) // 8] + bytes(40) + data[len(data) // 8 + 40 :],
}


def twice(value):
    return 2 * value


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(twice)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for hits in (0, 1):
        compiled = kernel(twice)
        assert compiled(21) == 42 and sum(compiled.stats.cache_hits.values()) == hits
