"""The machine code that the driver loads, caught through CUPTI, whichever compiler made it.

A name alone does not identify the code: all of an autotuner's candidates share one.
"""

import ctypes
import re
from collections import defaultdict
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import NamedTuple

import psutil
import torch

from harness.core.errors import Failure
from harness.core.model import Verdict

# From cupti_callbacks.h and cupti_driver_cbid.h.
_DRIVER_API, _RESOURCE, _API_EXIT = 1, 3, 1
_MODULE_LOADED, _GET_FUNCTION = 6, 23
_FUNCTION_PLACE_BY_LAUNCH = {307: 0, 442: 0, 477: 0, 478: 0, 652: 1, 653: 1}  # by callback id: argument index
_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_uint32, c_void_p)
_CODE_SECTION = re.compile(rb"\0\.text\.([\w$.]+)(?=\0)")


class _ApiCall(ctypes.Structure):
    _fields_ = (("site", c_int), ("name", c_char_p), ("arguments", ctypes.POINTER(c_void_p)))


class _Module(ctypes.Structure):
    _fields_ = (("id", c_uint32), ("nbytes", c_size_t), ("cubin", c_void_p))


class _Resource(ctypes.Structure):
    _fields_ = (("context", c_void_p), ("stream", c_void_p), ("module", ctypes.POINTER(_Module)))


class Function(NamedTuple):
    symbol: str
    cubin: bytes


class ModuleLog:
    """Create before any CUDA module is loaded, and close before torch's profiler starts."""

    def __init__(self) -> None:
        self._latest: dict[str, Function] = {}  # by symbol
        self._by_handle: dict[int, Function] = {}
        self._launched: dict[str, list[Function]] = defaultdict(list)
        paths = [mapped.path for mapped in psutil.Process().memory_maps() if "/libcupti." in mapped.path]
        self._cupti = ctypes.CDLL(paths[0] if paths else None)  # the copy that torch is linked to
        self._callback, self._subscriber = _CALLBACK(self._hear), c_void_p()
        if not paths or self._cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._callback, None):
            raise Failure(Verdict.SKIPPED, "CUPTI did not start; use a build of torch that has its profiler")
        self._cupti.cuptiEnableCallback(1, self._subscriber, _RESOURCE, _MODULE_LOADED)
        for event in (_GET_FUNCTION, *_FUNCTION_PLACE_BY_LAUNCH):
            self._cupti.cuptiEnableCallback(1, self._subscriber, _DRIVER_API, event)

    def forget_launches(self) -> None:
        self._launched.clear()

    def close(self) -> None:
        self._cupti.cuptiUnsubscribe(self._subscriber)

    def by_name(self) -> dict[str, list[Function]]:
        """By kernel name in a trace: the functions launched, in order, or else the last loaded or used."""
        found = {symbol: [function] for symbol, function in self._latest.items()} | self._launched
        return found | {torch._C._demangle(symbol): functions for symbol, functions in found.items()}

    def _hear(self, _: int | None, domain: int, event: int, address: int) -> None:
        if domain == _RESOURCE:
            module = _Resource.from_address(address).module.contents
            cubin = ctypes.string_at(module.cubin, module.nbytes)
            for symbol in map(bytes.decode, _CODE_SECTION.findall(cubin)):
                self._latest[symbol] = Function(symbol, cubin)
        elif (call := _ApiCall.from_address(address)).site != _API_EXIT:
            return
        elif event == _GET_FUNCTION:
            handle = c_void_p.from_address(call.arguments[0]).value
            if handle and (function := self._latest.get(ctypes.string_at(call.arguments[2]).decode())):
                self._by_handle[handle] = function
        elif function := self._by_handle.get(call.arguments[_FUNCTION_PLACE_BY_LAUNCH[event]]):
            self._latest[function.symbol] = function
            self._launched[function.symbol].append(function)
