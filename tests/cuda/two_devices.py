"""Run under torchrun: every rank must get the result of one process on the CPU."""

import os
import sys

import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

from tests.cuda.models import CASES, KINDS, measures

if __name__ == "__main__":
    device = sys.argv[1]
    if device == "cuda":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device == "cpu" else "nccl")
    for kind in KINDS:
        found = measures(kind, device, True, sampler=DistributedSampler(range(CASES), shuffle=False))
        assert found == pytest.approx(measures(kind, "cpu", False), abs=1e-6, nan_ok=True), kind
    print(f"rank {dist.get_rank()} agrees")
    dist.destroy_process_group()
