"""The core runs in a browser, where only the standard library is at hand."""

from support.imports import packages_loaded_by


def test_importing_poollab_loads_only_the_standard_library():
    code = "from poollab import library, load, model, queueing, timing"
    assert packages_loaded_by(code) == ["poollab"]
