from dataclasses import replace

import numpy as np
import pytest

from hil.loop import Design, Loop, StickyValve

QUIET = Design(noise=0, load_spread=0)


def test_a_sticky_valve_waits_for_its_band_and_then_jumps():
    valve = StickyValve(band=4, jump=1)
    outputs = [50.5, 52, 54, 53, 50.5, 49.9, 49]
    assert [valve.move(output) for output in outputs] == pytest.approx(
        [50, 50.5, 52.5, 52.5, 52.5, 51.4, 50.5]
    )


@pytest.mark.parametrize("design", [QUIET, replace(QUIET, gain=0.02, integrates=True)])
@pytest.mark.parametrize(("share", "grows"), [(0.9, False), (1.1, True)])
def test_tight_tuning_is_at_the_edge_of_stability(design, share, grows):
    loop = Loop(replace(design, tight_share=share, noise=0.001))
    loop.inject("tight_tuning")
    assert (np.ptp(loop.run(3000).values[-300:, 0]) > 10) == grows


def test_a_run_is_the_same_however_it_is_cut():
    whole, cut = Loop(Design(log_s=10), 1), Loop(Design(log_s=10), 1)
    assert np.array_equal(whole.run(500).values, np.vstack([cut.run(125).values for _ in range(4)]))
