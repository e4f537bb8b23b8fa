import pytest
import torch
from wrappers.drivers import IN_PROCESS, driver

# The networks here are tiny, and a thread pool does not survive a fork.
torch.set_num_threads(1)


@pytest.fixture(params=IN_PROCESS)
def mode(request):
    """Each wrapper and autoreset mode. `every_mode` adds those with worker processes."""
    return request.param


@pytest.fixture
def drive(mode):
    drivers = []

    def drive(*arguments, **keywords):
        drivers.append(driver(mode, *arguments, **keywords))
        return drivers[-1]

    yield drive
    for made in drivers:
        made.close()
