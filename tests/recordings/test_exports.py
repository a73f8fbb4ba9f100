"""One accelerometer recording, laid out as loggers and apps do."""

import numpy as np
import pytest

from edge.core.documents import read_text
from edge.core.errors import InputError
from edge.model.formats import load_model
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns
from edge.recordings.replay import read_for
from tests.support.cable import joined

T = np.arange(300) / 100
MOVEMENT = 0.2 * np.sin(4 * np.pi * T[:, None] + [0, 1, 2])
G = (MOVEMENT + np.array([0, 1, 0])).round(4)
SI = 9.80665


@pytest.fixture(scope="module")
def profile():
    return load_profile("fall")


@pytest.fixture
def read(tmp_path, profile):
    def read_export(top, row, **options):
        rows = (row(t, *g) + "\n" for t, g in zip(T.tolist(), G.tolist(), strict=True))
        (tmp_path / "export.csv").write_text(top + "".join(rows))
        return joined(list(read_for(profile, tmp_path / "export.csv", Columns(**options))))

    return read_export


EXPORTS = {
    "names with units": (
        '"Time (s)",' + ",".join(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz") + "\n",
        lambda t, x, y, z: f"{t:E},{x * SI:E},{y * SI:E},{z * SI:E}",
    ),
    "bare axes in m/s², backwards": (
        "time,seconds_elapsed,z,y,x\n",
        lambda t, x, y, z: f"{1773480600 * 10**9 + round(t * 1e9)},{t},{z * SI},{y * SI},{x * SI}",
    ),
    "mg, after a gyroscope": (
        "t,gX,gY,gZ,aX,aY,aZ\n",
        lambda t, x, y, z: f"{t},0,1,0,{x * 1000},{y * 1000},{z * 1000}",
    ),
    "ax without gravity beside gFx": (
        "time,gFx,gFy,gFz,ax,ay,az\n",
        lambda t, x, y, z: f"{t},{x},{y},{z},{x * SI},{(y - 1) * SI},{z * SI}",
    ),
    "a rate in the title": (
        "--- Created at 100 Hz ---\nStart Time 09:30:00\nAccelerometer X,Accelerometer Y,Accelerometer Z\n",
        lambda t, x, y, z: f"{x},{y},{z}",
    ),
    "no header": (
        "Device Type,Logger\nStart Time,2026-03-14 09:30:00:000\n" + "\n" * 98,
        lambda t, x, y, z: f"2026-03-14 09:30:{int(t):02}:{round(t % 1 * 1000):03},{x},{y},{z},0,0,24.1",
    ),
    "no header, seconds first": ("", lambda t, x, y, z: f"{t};{x};{y};{z}".replace(".", ",")),
    "a name in each row": (
        "Time,Device name,Acceleration X(g),Acceleration Y(g),Acceleration Z(g)\n",
        lambda t, x, y, z: f" 09:30:{t:06.3f},unit1,{x},{y},{z},",
    ),
    "a plotter's pairs in a serial monitor": (
        "09:29:59.000 -> MPU6050 found!\n",
        lambda t, x, y, z: f"09:30:{t:06.3f} -> AccelX:{x * SI},AccelY:{y * SI},AccelZ:{z * SI}, GyroX:0",
    ),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_reads_as_the_plain_recording_with_no_option(read, kind):
    t, values = read(*EXPORTS[kind])
    np.testing.assert_allclose(t, T, atol=1e-9)
    np.testing.assert_allclose(values, G, atol=1e-5)


@pytest.mark.parametrize(
    ("top", "row", "message", "options"),
    [
        ("", lambda t, x, y, z: f"{x},{y},{z}", "--rate 100", {"rate_hz": 100}),
        (
            "t,ax,ay,az\n",
            lambda t, x, y, z: f"{t * 1e6:.0f},{x},{y},{z}",
            "t=0.000001",
            {"scales": {"t": 1e-6}},
        ),
        (
            "",
            lambda t, x, y, z: f"{t},20,5,40,{x},{y},{z}",
            "do not show gravity.*--map",
            {"names": {"ax": "column5", "ay": "column6", "az": "column7"}},
        ),
        (
            "t,hip acc x,hip acc y,hip acc z,arm acc x,arm acc y,arm acc z\n",
            lambda t, x, y, z: f"{t},{x},{y},{z},0,0,1",
            "--map 'ax=hip acc x' --map",
            {"names": {f"a{axis}": f"hip acc {axis}" for axis in "xyz"}},
        ),
    ],
    ids=["no time", "microseconds", "another sensor first", "two sensors"],
)
def test_an_unclear_export_names_the_option_that_reads_it(read, top, row, message, options):
    with pytest.raises(InputError, match=message):
        read(top, row)
    t, values = read(top, row, **options)
    np.testing.assert_allclose(np.column_stack([t, values]), np.column_stack([T, G]), atol=1e-9)


@pytest.mark.parametrize("prefix", ["a", "Linear Acceleration "])
def test_acceleration_without_gravity_is_refused(read, prefix):
    with pytest.raises(InputError, match="includes gravity"):
        read(f"t,{prefix}x,{prefix}y,{prefix}z\n", lambda t, x, y, z: f"{t},{x * SI},{(y - 1) * SI},{z * SI}")


@pytest.mark.parametrize(
    ("reader", "name"), [(read_text, "a.csv"), (load_model, "a.xlsx"), (load_model, "a.xml")]
)
def test_a_workbook_is_named_for_what_it_is(tmp_path, reader, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04\x14\0\x06\0")
    with pytest.raises(InputError, match="is an Excel workbook"):
        reader(tmp_path / name)
