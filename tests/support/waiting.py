import time


def until(function, seconds=60):
    """Wait for a function to return something true. The limit only ends a test that has hung."""
    give_up = time.monotonic() + seconds
    while not (result := function()):
        assert time.monotonic() < give_up, f"{function} never came true"
        time.sleep(0.02)
    return result
