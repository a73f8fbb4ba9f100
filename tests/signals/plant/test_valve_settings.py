import re
from pathlib import Path

import msgspec
import pytest

from edge.signals.plant.limits import Limits, Settings

PAGE = Path(__file__).parents[3] / "docs/valve-settings.md"
TABLES = {
    name: table for name, table in msgspec.structs.asdict(Limits()).items() if isinstance(table, Settings)
}


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_lists_each_setting_and_no_other(name):
    section = PAGE.read_text().split(f"\n## {name}\n")[1].split("\n## ")[0]
    keys = [key for row in re.findall(r"(?m)^\| `[^|]+", section) for key in re.findall(r"`(\w+)`", row)]
    assert sorted(keys) == sorted(TABLES[name].__struct_fields__)
