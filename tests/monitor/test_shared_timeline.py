import numpy as np
import pytest

from edge.monitor.channels import ChannelRule
from edge.monitor.monitor import Monitor
from edge.monitor.shared_timeline import share_timelines
from edge.monitor.timeline import Feed
from edge.recordings.replay import numbered_ids
from firmware_bridge.samples import Samples
from tests.support.tank import tank

COLUMNS = ("level_0", "level_1", "level_2")


def monitors():
    feeds = [
        Feed("bus", {"level": ChannelRule((column,), scale=2)}, shared=True)
        for column in (*COLUMNS, "absent")
    ]
    return [Monitor(f"tank{n}", tank(), [feed], numbered_ids()) for n, feed in enumerate(feeds)]


def summary(outputs):
    slices = [(one.t, one.evidence, one.beliefs, one.status) for output in outputs for one in output.slices]
    return slices, [event for output in outputs for event in output.events]


@pytest.mark.parametrize("blank_share", [0, 0.7])
def test_monitors_give_the_same_results_on_a_shared_timeline_as_on_their_own(blank_share):
    random = np.random.default_rng(0)
    t = np.arange(0, 120, 0.25)
    values = np.where((t[:, None] + [0, 7, 13]) % 30 < 10, 5.0, 45.0)
    values[random.random(values.shape) < blank_share] = np.nan
    rows = Samples(t + 1000, COLUMNS, values)
    own, sharing = monitors(), monitors()
    [shared], alone = share_timelines(sharing)
    expected, found = [[] for _ in own], [[] for _ in own]
    for row, now_s in enumerate(t):
        silent = 50 < now_s < 70
        closed = shared.tick(now_s) if silent else shared.feed(rows[row : row + 1], now_s)
        for n, monitor in enumerate(own):
            expected[n].append(
                monitor.tick(now_s) if silent else monitor.feed(rows[row : row + 1], "bus", now_s)
            )
            found[n] += [shared.filter(sharing[n])] if closed else []
    assert list(map(summary, found)) == list(map(summary, expected))
    assert not alone and all(summary(outputs)[1] for outputs in found)


def test_monitors_saved_at_different_times_resume_together_and_a_new_one_on_its_own():
    before, after = monitors(), monitors()
    for seconds, old, new in zip((10, 25, 20), before, after, strict=False):
        old.feed(Samples(np.arange(seconds + 1.0), COLUMNS, np.full((seconds + 1, 3), 5.0)), "bus")
        new.restore(old.save(open_slice=False))
    [shared], [alone] = share_timelines(after)
    assert [(monitor.t, monitor.alarms.holding()) for monitor in shared.monitors] == [(25, {"leak"})] * 3
    assert alone is after[3]
