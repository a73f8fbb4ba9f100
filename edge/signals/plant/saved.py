"""The base of the valve signals' states."""

import msgspec

_NAMES_IN_RELEASE_0_1_0 = {
    "sensors": "judges",
    "position_hold": "position_mail",
    "switch_hold": "switch_mail",
    "flow_hold": "flow_mail",
    "hold": "mail",
    "valves": "members",
    "stroke_times": "paces",
    "step_times": "step_paces",
    "ramp_times": "glide_paces",
    "closing_time": "pace",
    "uncertainty_s": "doubt_s",
    "reference": "anchor",
    "reference_flow": "anchor_flow",
    "reference_command": "anchor_command",
    "tracked": "kept_up",
    "unfinished": "cut_short",
    "action": "sense",
    "second_differences": "bends",
    "stalled_s": "lingered_s",
}


class Saved(msgspec.Struct, rename=_NAMES_IN_RELEASE_0_1_0, omit_defaults=True, gc=False):
    """Fields are stored under their first names, so that calibration outlasts an upgrade.

    Without the collector's bookkeeping, setting a field is several times quicker.
    """
