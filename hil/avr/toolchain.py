"""Builds the reference firmware and the simavr host, once per version of their sources."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import firmware_bridge
from edge.core.errors import InputError

FIRMWARE_FOLDER = Path(firmware_bridge.__file__).with_name("firmware")
HOST_SOURCE = Path(__file__).with_name("host.c")


def missing_tools(compiler: bool = True) -> str | None:
    """A sentence that says what to install, if anything. A finished program needs no compiler."""
    present = {
        "gcc": shutil.which("cc"),
        "libsimavr-dev": Path("/usr/include/simavr/sim_avr.h").exists(),
        "libelf-dev": Path("/usr/include/libelf.h").exists(),
    }
    if compiler:
        present |= {
            "make": shutil.which("make"),
            "gcc-avr": shutil.which("avr-gcc"),
            "avr-libc": Path("/usr/lib/avr/include/avr/io.h").exists(),
        }
    missing = " ".join(package for package, found in present.items() if not found)
    return f"emulating the firmware needs more packages. Run: sudo apt install {missing}" if missing else None


def built_folder() -> Path:
    """A folder that holds `foot.elf` and `valve.elf`."""
    if advice := missing_tools():
        raise InputError(advice)
    sources = [FIRMWARE_FOLDER / "Makefile", *sorted(FIRMWARE_FOLDER.glob("*.[ch]"))]
    return _built("avr", sources, lambda folder: ["make", "-C", FIRMWARE_FOLDER, f"BUILD={folder}"])


def built_host() -> Path:
    if advice := missing_tools(compiler=False):
        raise InputError(advice)
    folder = _built(
        "simavr", [HOST_SOURCE], lambda to: ["cc", "-O2", "-o", to / "host", HOST_SOURCE, "-lsimavr", "-lelf"]
    )
    return folder / "host"


def _built(name: str, sources: Sequence[Path], command: Callable[[Path], list[str | Path]]) -> Path:
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgemon"
    folder = cache / f"{name}-{version}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            result = subprocess.run(command(draft.resolve()), capture_output=True, text=True)
            if result.returncode:
                raise InputError(f"building the emulated firmware failed:\n{result.stderr}")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise a parallel run has just built the same.
                    raise
    return folder
