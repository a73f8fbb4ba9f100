import subprocess
import sys

CODE = """
import sys
import edge.cli.operate.run, edge.daemon.loop
from edge.profiles.loading import SHIPPED, load_profile
for name in SHIPPED:
    load_profile(name)
print(*sys.modules)
"""


def test_a_daemon_with_the_shipped_profiles_loads_no_inference_or_reader_that_it_does_not_use():
    done = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    unused = {f"edge.inference.{name}" for name in ("particles", "smoothing", "path", "query", "decisions")}
    unused |= {f"edge.model.formats.{name}" for name in ("netica", "genie", "hugin", "bif", "writers")}
    assert "edge.inference.filter" in loaded
    assert not loaded & unused


def test_a_wearer_loads_no_plant_signal_and_no_large_part_of_numpy():
    code = CODE.replace("in SHIPPED", "in ['fall']")
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "edge.signals.wearer.waist" in loaded
    assert not {"edge.signals.plant", "numpy.ma", "numpy.polynomial", "numpy.random", "statistics"} & {
        *loaded
    }
