"""The cache of machine code is only ever a saving."""

import numba
import pytest

from linfit.numerics.compiled import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize(("pattern", "content"), [("*.nbi", b""), ("*.nbi", b"\x80\x04damaged"), ("*.nbc", b"")])
def test_a_damaged_cache_does_no_harm(tmp_path, monkeypatch, pattern, content):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_afresh = compiled.__wrapped__
    compile_afresh(double, "f8(f8)")
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(content)
    assert compile_afresh(double, "f8(f8)")(4.0) == 8
