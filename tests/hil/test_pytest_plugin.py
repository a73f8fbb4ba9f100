import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/rig.md"


def test_the_manuals_example_passes_in_another_suite_and_fails_when_it_is_wrong(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "test_right.py").write_text(example)
    (tmp_path / "test_wrong.py").write_text(example.replace('"do": "fall"', '"do": "sit"'))
    (tmp_path / "test_misspelt.py").write_text(example.replace('"expect"', '"expct"'))
    command = [sys.executable, "-m", "pytest", "--basetemp", tmp_path / "runs"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "2 failed, 1 passed" in run.stdout
    assert 'Did you mean "expect"' in run.stdout and "plan_from_document" not in run.stdout
    assert "missed: fall raised between" in run.stdout
    assert list(tmp_path.glob("runs/*/test_wrong/timeline.png"))


def test_loading_the_plugin_imports_nothing_of_the_product():
    code = "import sys, hil.pytest_plugin; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"edge", "numpy", "msgspec", "hil.rig"} & set(modules)
