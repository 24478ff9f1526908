"""Mixing a secret into the random generators that a task seeds, so that inputs cannot be enumerated.

A task's `seed` must stay small: GPU MODE's generators do arithmetic on it, and NumPy takes 32 bits. A
submission could then try every seed ahead of time, and look its answer up. So while generate_input runs, the
seeding functions of torch, NumPy and Python get a hash of their argument and the call's whole seed.
"""

import functools
import hashlib
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.random import PCG64

Mixer = Callable[[str], int | None]  # from a seeding argument's repr to its stand-in, or None to leave it

_CPU_STATE = slice(24, 24 + 8 * 624)  # in torch's saved state: the Mersenne Twister's words, 8 bytes each
_NUMPY_CLASSES = ("RandomState", "SeedSequence", "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_mixer: Mixer | None = None


def salting(whole_seed: int, fixed: set[str], salted: set[str]) -> Mixer:
    """What is in `fixed` is left alone, since a task may draw the same weights for every call on purpose.
    The other arguments are added to `salted`."""

    def mix(argument: str) -> int | None:
        if argument in fixed:
            return None
        salted.add(argument)
        return int.from_bytes(hashlib.sha256(f"{whole_seed} {argument}".encode()).digest()[:8])

    return mix


def noting(arguments: set[str]) -> Mixer:
    """A mixer that changes nothing, and records each seeding argument in `arguments`."""
    return arguments.add


@contextmanager
def mixing(mixer: Mixer | None) -> Iterator[None]:
    """Patch the seeding functions. With no mixer they pass through: a task's import may bind them."""
    global _mixer
    stock = [(owner, name, getattr(owner, name)) for owner, name, _ in _REPLACED]
    for owner, name, replace in _REPLACED:
        setattr(owner, name, replace(getattr(owner, name)))
    _mixer = mixer
    try:
        yield
    finally:
        _mixer = None
        for owner, name, original in stock:
            setattr(owner, name, original)


def seed_global_generators(seed: int, on_gpu: bool) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _seed_torch(torch.default_generator.manual_seed, seed)
    if on_gpu:
        torch.cuda.manual_seed(seed)


def _secret(argument: object) -> int | None:
    is_a_seed = isinstance(argument, Integral | str | bytes | list | tuple | np.ndarray | torch.Tensor)
    return _mixer(repr(argument)) if _mixer and is_a_seed else None


def _seed_torch(stock: Callable[[Any], Any], seed: Any) -> Any:
    if (secret := _secret(seed)) is None:
        return stock(seed)
    generator = stock(secret)
    if generator is not None and generator.device.type == "cpu":  # torch's CPU seed keeps only 32 bits
        state = generator.get_state()
        words = state.numpy()[_CPU_STATE].view(np.uint64)
        words[:] = PCG64(secret).random_raw(len(words)) >> 32
        generator.set_state(state)
    return generator


def _for_numpy(seed: Any) -> Any:
    secret = _secret(seed)
    return seed if secret is None else divmod(secret, 2**32)


def _torch_function(stock: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda seed: _seed_torch(stock, seed)


def _numpy_function(stock: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda seed=None: stock(_for_numpy(seed))


def _python_function(stock: Callable[..., None]) -> Callable[..., None]:
    return lambda a=None, version=2: stock(_secret(a) or a, version)


def _python_method(stock: Callable[..., None]) -> Callable[..., None]:
    return lambda self, a=None, version=2: stock(self, _secret(a) or a, version)


@functools.cache
def _torch_class(stock: Any) -> type:
    def manual_seed(self: Any, seed: Any) -> Any:
        return _seed_torch(functools.partial(stock.manual_seed, self), seed)

    return _stand_in(stock, manual_seed=manual_seed)


@functools.cache
def _numpy_class(stock: Any) -> type:
    def construct(self: Any, seed: Any = None, *more: Any, **keywords: Any) -> None:
        stock.__init__(self, _for_numpy(keywords.pop("entropy", seed)), *more, **keywords)

    def reseed(self: Any, seed: Any = None) -> None:
        stock.seed(self, _for_numpy(seed))

    return _stand_in(stock, __init__=construct, **{"seed": reseed} if hasattr(stock, "seed") else {})


def _stand_in(stock: Any, **methods: Callable[..., Any]) -> type:
    """A subclass that passes for `stock` in isinstance, as libraries that the task calls may ask."""
    kind = type("StandIn", (type(stock),), {"__instancecheck__": lambda _, each: isinstance(each, stock)})
    return kind(stock.__name__, (stock,), methods)  # type: ignore[no-any-return]


_REPLACED: tuple[tuple[Any, str, Callable[[Any], Any]], ...] = (
    (torch, "Generator", _torch_class),
    (torch, "manual_seed", _torch_function),
    (torch.random, "manual_seed", _torch_function),
    (torch.cuda, "manual_seed", _torch_function),
    (torch.cuda, "manual_seed_all", _torch_function),
    (np.random, "seed", _numpy_function),
    (np.random, "default_rng", _numpy_function),
    *((np.random, name, _numpy_class) for name in _NUMPY_CLASSES),
    (random, "seed", _python_function),
    (random.Random, "seed", _python_method),
)
