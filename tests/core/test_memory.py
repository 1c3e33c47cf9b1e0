import gc

import pytest

from pytest_tool_surface.core.memory import acyclic


@pytest.mark.parametrize("collecting", [True, False])
def test_the_collector_is_left_as_it_was_even_after_an_error(collecting, request):
    request.addfinalizer(gc.enable)
    (gc.enable if collecting else gc.disable)()
    with pytest.raises(KeyError), acyclic():
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled() is collecting
