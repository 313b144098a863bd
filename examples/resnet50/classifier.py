"""Runs the network on one image at a time: in fp16 as a CUDA graph, or in fp32 on the CPU."""

import threading

import torch

import images


class Classifier:
    def __init__(self, model: torch.nn.Module, device: str) -> None:
        self.device = device
        self.precision = "fp16" if self.device == "cuda" else "fp32"
        self._dtype = torch.float16 if self.device == "cuda" else torch.float32
        self._model = model.to(device=self.device, dtype=self._dtype, memory_format=torch.channels_last)
        # ImageNet's mean and deviation for each colour.
        self._mean = 255 * torch.tensor([0.485, 0.456, 0.406], device=self.device).reshape(1, 3, 1, 1)
        self._deviation = 255 * torch.tensor([0.229, 0.224, 0.225], device=self.device).reshape(1, 3, 1, 1)

        # A graph always reads and writes the same tensors. The lock guards them, and _loaded says what _input holds.
        self._lock = threading.Lock()
        self._input = torch.zeros(1, 3, images.SIDE, images.SIDE, dtype=torch.uint8, device=self.device)
        self._output = torch.zeros(2, device=self.device)
        self._loaded: torch.Tensor | None = None
        self._run = self._capture().replay if self.device == "cuda" else self._forward

    def classify(self, pixels: torch.Tensor) -> tuple[int, float]:
        """Gives the likeliest ImageNet class and its probability."""
        with self._lock:
            if pixels is not self._loaded:
                self._input.copy_(pixels)
                self._loaded = pixels
            self._run()
            label, score = self._output.cpu().tolist()  # The copy waits for the GPU, and other threads run meanwhile.
        return int(label), score

    def _forward(self) -> None:
        batch = ((self._input - self._mean) / self._deviation).to(self._dtype, memory_format=torch.channels_last)
        score, label = self._model(batch).float().softmax(dim=1).max(dim=1)
        self._output.copy_(torch.cat([label.float(), score]))

    def _capture(self) -> torch.cuda.CUDAGraph:
        """Records the kernels once, so that a call costs one launch."""
        # cuDNN and cuBLAS set themselves up on first use, which must happen before the capture, on a side stream.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._forward()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._forward()
        return graph
