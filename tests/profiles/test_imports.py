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
