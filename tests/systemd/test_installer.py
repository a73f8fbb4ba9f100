"""install.sh, always under a scratch root."""

import os
import subprocess
from pathlib import Path

import pytest

from edge.config.paths import locate
from tests.support.command import BIN

INSTALL = Path(__file__).parents[2] / "systemd/install.sh"
PROGRAM = ("--program", BIN / "edgemon")
OWN_CONFIG = """\
site = "mine"
[[source]]
name = "shoes"
port = "/dev/ttyUSB7"
[[monitor]]
name = "wearer"
source = "shoes"
profile = "fall"
"""


@pytest.fixture
def root(tmp_path):
    return tmp_path / "scratch root"


def install(root, *options, status=0, **env):
    result = subprocess.run(
        [INSTALL, "--root", root, *options], capture_output=True, text=True, env=os.environ | env
    )
    assert result.returncode == status, result.stderr
    return result


def contents(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


def enabled(root):
    return sorted(link.name for link in (root / "etc/systemd/system/multi-user.target.wants").iterdir())


def test_a_dry_run_lists_the_steps_and_changes_nothing(root):
    assert (
        "enable edgemon.service edgemon-web.service" in install(root, "--dry-run", "--web", *PROGRAM).stdout
    )
    assert not root.exists()


def test_a_second_run_changes_nothing_and_keeps_an_edited_config(root, tmp_path):
    install(root, "--profile=valve", *PROGRAM)
    config = root / "etc/edgemon/site.toml"
    assert 'profile = "valve"' in config.read_text()
    assert locate(config).socket == Path("/run/edgemon/control.sock")
    assert config.parent.stat().st_mode & 0o027 == 0
    assert enabled(root) == ["edgemon.service"]
    assert (root / "etc/udev/rules.d/70-edgemon.rules").is_file()

    config.write_text(OWN_CONFIG)
    (tmp_path / "other.toml").write_text(OWN_CONFIG.replace("mine", "other"))
    before = contents(root)
    again = install(root, "--config", tmp_path / "other.toml", *PROGRAM)
    assert contents(root) == before
    assert "is kept as it is" in again.stderr


def test_a_config_with_the_default_database_stores_where_the_service_may_write(root, tmp_path):
    (tmp_path / "site.toml").write_text(OWN_CONFIG)
    install(root, "--config", tmp_path / "site.toml", "--web", *PROGRAM)
    paths = locate(root / "etc/edgemon/site.toml")
    assert paths.database.parent == paths.socket.parent == root / "var/lib/edgemon"
    assert enabled(root) == ["edgemon-web.service", "edgemon.service"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make users")
def test_an_operator_joins_the_group_that_owns_the_config(root):
    (root / "etc").mkdir(parents=True)
    (root / "etc/passwd").write_text("carer:x:1000:1000::/home/carer:/bin/sh\n")
    install(root, "--operator", "carer", *PROGRAM)
    groups = {line.split(":")[0]: line.split(":")[2:] for line in (root / "etc/group").read_text().split()}
    assert groups["edgemon"] == [str((root / "etc/edgemon/site.toml").stat().st_gid), "carer"]


def fake_python(folder, pip):
    """Its `-m venv` makes a folder whose pip runs the given shell line."""
    path = folder / "python"
    path.write_text(
        f'#!/bin/sh\n[ "$2" = venv ] || exit 0\nmkdir -p "$3/bin"; cd "$3/bin"\n'
        f'ln -s "{BIN}/edgemon" .; printf "#!/bin/sh\\n{pip}" >pip; chmod +x pip\n'
    )
    path.chmod(0o755)
    return str(path)


def test_an_upgrade_replaces_the_release_only_once_it_builds_and_accepts_the_config(root, tmp_path):
    def releases():
        in_use = (root / "usr/local/bin/edgemon").readlink().parents[1]
        assert list((root / "opt/edgemon").iterdir()) == [in_use]
        return in_use

    install(root, PYTHON=fake_python(tmp_path, "true"))
    first = releases()
    install(root, status=1, PYTHON=fake_python(tmp_path, "false"))
    (root / "etc/edgemon/site.toml").write_text("sight = 1")
    assert "Correct" in install(root, status=2, PYTHON=fake_python(tmp_path, "true")).stderr
    assert releases() == first
    (root / "etc/edgemon/site.toml").write_text(OWN_CONFIG)
    install(root, PYTHON=fake_python(tmp_path, "true"))
    assert releases() != first


@pytest.mark.parametrize(
    "options",
    [["--wbe"], ["--profile", "fal"], ["--config", "none.toml"], ["--operator", "no-one"], ["--config"]],
)
def test_a_bad_option_is_refused_before_anything_changes(root, options):
    assert install(root, *PROGRAM, *options, status=2).stderr.startswith("install.sh: ")
    assert not root.exists()
