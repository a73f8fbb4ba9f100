"""Keeping the daemon's resident memory small."""

import ctypes
import gc
import importlib.util
import sys
import types

from edge.config.site import Config

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_MAPPED_BYTES = 2**16


def limit_memory(config: Config) -> None:
    """Call it before the daemon's parts are imported."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc has it.
        mallopt(_M_ARENA_MAX, 1)
        # Large temporary arrays then give their room back, which would slow each step of a large filter.
        filters = {plan.profile.prior for plan in config.monitors}
        if all(not one.particles and 64 * one.cost.joint_states < _MAPPED_BYTES for one in filters):
            mallopt(_M_MMAP_THRESHOLD, _MAPPED_BYTES)
    # paho imports urllib.request, 1.5 MiB with what that brings, only to find a proxy for PySocks.
    if "urllib.request" not in sys.modules and not importlib.util.find_spec("socks"):
        sys.modules["urllib.request"] = types.ModuleType("unused")
        importlib.import_module("paho.mqtt.client")
        del sys.modules["urllib.request"]


def settle() -> None:
    """Call it once the daemon is built."""
    gc.collect()
    gc.freeze()  # What start-up made is here to stay, so spare the loop's pauses from walking it.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
