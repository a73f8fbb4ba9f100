import msgspec
import numpy as np
import pytest

from hil.readings import Drawing, DrawnChannel


def drawn(t, seed=0, **table):
    return DrawnChannel(msgspec.convert(table, Drawing), np.random.default_rng(seed)).at(np.array(t, float))


def test_each_step_goes_on_from_the_level_before_and_the_last_level_is_held():
    timeline = [
        {"value": -20, "for_s": 10},
        {"ramp_to": 0, "for_s": 10},
        {"step_by": 5, "for_s": 10},
        {"sine": 2, "period_s": 4, "for_s": 10},
        {"square": 1, "period_s": 4, "for_s": 10},
    ]
    wanted = {0: -20, 10: -20, 15: -10, 20: 5, 31: 7, 33: 3, 40: 6, 42: 4, 44: 6, 50: 5, 1e6: 5}
    assert drawn(list(wanted), timeline=timeline).tolist() == pytest.approx(list(wanted.values()))


def test_a_repeat_starts_again_and_a_step_has_its_own_noise():
    timeline = [{"value": 1, "for_s": 0.1}, {"value": 2, "for_s": 0.1, "noise": 0}]
    values = drawn(np.arange(4000) / 10, timeline=timeline, repeat=2000, noise=0.5)
    assert set(values[1::2]) == {2}
    assert (values[::2].mean(), values[::2].std()) == pytest.approx((1, 0.5), abs=0.04)
