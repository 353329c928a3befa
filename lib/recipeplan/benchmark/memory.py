"""The most memory that some work holds, with the models that are loaded."""

import threading

import psutil
import torch

_SAMPLE_SECONDS = 0.02


class PeakMemory:
    """A CUDA card's own count. Elsewhere it is sampled: the process's, or Apple's GPU's."""

    def __init__(self, device: torch.device) -> None:
        self.bytes, self._device, self._done = 0, device, threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PeakMemory":
        if self._device.type == "cuda":
            torch.cuda.init()
            torch.cuda.reset_peak_memory_stats(self._device)
        else:
            self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._device.type == "cuda":
            self.bytes = torch.cuda.max_memory_allocated(self._device)
        else:
            self._done.set()
            self._watcher.join()

    def _watch(self) -> None:
        process, is_apple = psutil.Process(), self._device.type == "mps"
        while not self.bytes or not self._done.wait(_SAMPLE_SECONDS):
            held = torch.mps.driver_allocated_memory() if is_apple else process.memory_info().rss
            self.bytes = max(1, self.bytes, held)
