"""The worker's loop. Nothing here is trusted: the submission shares this process and can change it."""

import io
import os
import pickle
import socket
import sys
from pathlib import Path

import msgspec
import torch

from harness import protocol
from harness.devices.base import Arena, Timer
from harness.protocol import Attach, Batch, Call, Done, InputPlace, Load, Queued, Reply, Request, Returned
from harness.worker import without_gpu
from harness.worker.loading import Kernel, Loader
from harness.worker.outputs import OutputWriter


class _InputReader(pickle.Unpickler):
    def __init__(self, call: Call, arena: Arena) -> None:
        super().__init__(io.BytesIO(call.pickled_input))
        self._arena = arena
        self._storages: dict[int, torch.Tensor] = {}

    def persistent_load(self, place: InputPlace) -> torch.Tensor:
        if place.start not in self._storages:
            self._storages[place.start] = self._arena.window(place.start, max(place.nbytes, 1))
        raw = self._storages[place.start]
        tensor = raw.new_empty(0, dtype=getattr(torch, place.dtype))
        return tensor.set_(raw.untyped_storage(), place.offset, place.shape, place.strides)


class Server:
    _arena: Arena
    _kernel: Kernel

    def __init__(self, channel: socket.socket, timer: Timer, folder: Path, on_cpu: bool) -> None:
        self._channel = channel
        self._timer = timer
        self._loader = Loader(folder, on_cpu)

    def serve(self) -> None:
        while True:
            request, fds = self._receive()
            try:
                self._send(self._answer(request, fds))
            except BaseException as error:
                self._send(self._loader.explain(error, loading=isinstance(request, Load)))

    def _answer(self, request: Request, fds: list[int]) -> Reply:
        match request:
            case Load():
                self._load(request)
            case Attach():
                if hasattr(self, "_arena"):
                    self._arena.close()
                self._arena = self._timer.map_arena(fds[0], request.nbytes)
            case Call():
                return self._call(request)
            case Batch():
                self._send(self._queue(request))
        self._timer.synchronize()
        return Done()

    def _load(self, request: Load) -> None:
        if request.architectures:
            os.environ.setdefault("TORCH_CUDA_ARCH_LIST", request.architectures)
        if request.inherits_builds:
            self._loader.forget_kernels()
        self._kernel = self._loader.load(request.task, request.submission)

    def _call(self, call: Call) -> Returned:
        data = _InputReader(call, self._arena).load()
        result, reading = self._timer.measure(lambda: self._kernel(data))
        output = OutputWriter(call, self._arena).describe(result)
        self._timer.synchronize()
        return Returned(output, reading, without_gpu.has_interpreted())

    def _queue(self, batch: Batch) -> Queued:
        inputs = [_InputReader(call, self._arena).load() for call in batch.calls]
        outputs = []
        with self._timer.behind_gate():
            for call, data in zip(batch.calls, inputs, strict=True):
                result = self._kernel(data)
                if batch.join_streams:
                    self._timer.join_streams()
                outputs.append(OutputWriter(call, self._arena).describe(result))
        return Queued(outputs)

    def _receive(self) -> tuple[Request, list[int]]:
        prefix, fds, _, _ = socket.recv_fds(self._channel, protocol.LENGTH_PREFIX.size, 1)
        if not prefix:
            sys.exit()
        (length,) = protocol.LENGTH_PREFIX.unpack(prefix)
        body = bytearray()
        while len(body) < length:
            body += self._channel.recv(length - len(body)) or sys.exit()
        return pickle.loads(body), fds

    def _send(self, reply: Reply) -> None:
        body = msgspec.json.encode(reply)
        self._channel.sendall(protocol.LENGTH_PREFIX.pack(len(body)) + body)
