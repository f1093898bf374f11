"""The descent that all networks share: its optimisers, their schedule, and the log."""

import time
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from training.muon import Muon, split_parameters

_STEPS_PER_LOG = 250


class Schedule(NamedTuple):
    """The rates rise for ``warm_up`` steps, stay, and fall to 0 over the last 1 / ``fall``."""

    muon_rate: float
    adam_rate: float
    adam_decay: float
    warm_up: int
    fall: float


class Descent:
    """Muon moves the inner convolutions, in far fewer steps than Adam, which moves the rest."""

    def __init__(
        self, network: nn.Module, schedule: Schedule, steps: int, in_bfloat16: bool = False
    ) -> None:
        self._network, self._steps, self._in_bfloat16 = network, steps, in_bfloat16
        kernels, others = split_parameters(network)
        optimisers = (
            Muon(kernels, lr=schedule.muon_rate, weight_decay=0.03),
            torch.optim.AdamW(others, lr=schedule.adam_rate, weight_decay=schedule.adam_decay),
        )

        def scale_rate(step: int) -> float:
            return min((step + 1) / schedule.warm_up, 1, schedule.fall * (1 - step / steps))

        self._rates = [torch.optim.lr_scheduler.LambdaLR(one, scale_rate) for one in optimisers]
        self._losses: list[float] = []

    def step(self, loss: Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        with torch.autocast("cpu", torch.bfloat16, enabled=self._in_bfloat16):
            for rate in self._rates:
                rate.optimizer.step()
                rate.step()
        self._losses.append(loss.item())
        if (done := len(self._losses)) % _STEPS_PER_LOG == 0:
            recent, minutes = np.mean(self._losses[-_STEPS_PER_LOG:]), time.process_time() / 60
            print(f"step {done} of {self._steps}: loss {recent:.4f}, {minutes:.1f} min", flush=True)


def use_one_core() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
