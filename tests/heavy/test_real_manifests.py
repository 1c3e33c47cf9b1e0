"""The real harness's version 1 manifests, against what that format's first implementation gave."""

import pytest

from tests.core.test_conformance import expected, results


@pytest.mark.parametrize("name", ["dsh-unchanged", "dsh-upgrade"])
def test_real_manifest(name, shared_data, tmp_path):
    manifest = shared_data / f"real/{name}.surface.json"
    assert results(manifest, tmp_path) == expected(manifest)
