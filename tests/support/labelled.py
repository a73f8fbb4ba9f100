"""A profile small enough to work out by hand, and recordings for it."""

TANK = """\
# A tank that may leak.
slice_s = 1

[signals.level]
kind = "bins"
channel = "level"
node = "Level"
edges = [5]

[nodes.Tank]
states = ["sound", "leaking", "burst"]
parents = ["Tank@prev"]
initial = [1, 0, 0]
table = [[0.99, 0.01, 0], [0.01, 0.98, 0.01], [0, 0, 1]]

# The gauge is nearly always right.
[nodes.Level]
states = ["low", "full"]
parents = ["Tank"]
table = [[0.0001, 0.9999], [0.9999, 0.0001], [0.5, 0.5]]

[alarms.leak]
node = "Tank"
states = ["leaking"]
"""


def write_tank(folder, text=TANK):
    (folder / "tank.toml").write_text(text)
    return folder / "tank.toml"


def write_levels(path, levels):
    """One row a second: F is full, L is low and a space is no reading."""
    cells = {"F": 9, "L": 1, " ": ""}
    path.write_text("t,level\n" + "".join(f"{t},{cells[level]}\n" for t, level in enumerate(levels)))
    return path


def write_index(folder, rows):
    """Rows of levels, then the index's cells after `file`."""
    lines = ["file,subject,label,activity,fault_start,fault_end,healthy_until"]
    for number, (levels, cells) in enumerate(rows):
        lines.append(f"{write_levels(folder / f'run{number}.csv', levels).name},{cells}")
    (folder / "index.csv").write_text("\n".join(lines) + "\n")
    return folder / "index.csv"
