import gzip
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.command import edgemon
from tests.support.tank import TANK

AT_ONCE = "from edge.core import progress; progress.FIRST_DRAWN_S = progress._REDRAWN_S = 0"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    text = "t,level\n" + "".join(f"{n / 100},10\n" for n in range(3000))
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "index.csv").write_text("file,label\na.csv,fault\nb.csv.gz,fault\n")
    return tmp_path


def on_terminal(folder, module, *arguments):
    ours, theirs = os.openpty()
    program = f"{AT_ONCE}; from {module} import main; main()"
    with subprocess.Popen([sys.executable, "-c", program, *arguments], cwd=folder, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_replay_says_what_it_read_and_raised_and_draws_nothing_into_a_pipe(folder):
    result = edgemon("replay", "tank.toml", "a.csv", "b.csv.gz", cwd=folder)
    assert result.stderr == "Read 6,000 rows (0:01:00) from 2 files. Raised: leak 2.\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("replay tank.toml a.csv b.csv.gz", "6,002 rows, 100 % of b.csv.gz"),
        ("export tank.toml a.csv -o events.csv", "3,001 rows, 100 % of a.csv"),
        ("evaluate tank.toml index.csv --jobs 2", "Replaying: 2 of 2"),
    ],
)
def test_a_terminal_shows_rows_and_the_line_is_erased_afterwards(folder, command, expected):
    shown = on_terminal(folder, "edge.cli.main", *command.split())
    assert expected in shown
    assert "\r\x1b[K\r" in shown.rpartition(expected)[2]


def test_the_rig_shows_its_rows(folder):
    assert "10 rows, 0 of 65 s of slow-collapse" in on_terminal(folder, "hil.cli", "run", "slow-collapse")
