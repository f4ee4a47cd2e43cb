import pytest
import torch


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.cuda), pytest.param("cpu", marks=pytest.mark.slow)])
def device(request):
    """The GPU. Each test also has a slow form on the CPU, so that the tests themselves are checked without one."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param
