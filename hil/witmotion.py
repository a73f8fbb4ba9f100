"""The packets of a WitMotion Bluetooth sensor, which has no clock."""

import numpy as np

from firmware_bridge.samples import Samples

AXES = ("ax", "ay", "az")
_MOTION_HEAD, _COUNTS_PER_G = 0x6155, 2048


class WitMotionEncoder:
    def encode(self, samples: Samples) -> bytes:
        """Turn rates and angles stay 0. A row with a missing reading gives no packet."""
        values = samples.values[~np.isnan(samples.values).any(axis=1)]
        packets = np.zeros((len(values), 10), "<i2")
        packets[:, 0], packets[:, 1:4] = _MOTION_HEAD, (values * _COUNTS_PER_G).round().clip(-32768, 32767)
        return packets.tobytes()
