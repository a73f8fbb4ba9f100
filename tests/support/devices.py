"""What common devices send, after their makers' examples, for rows of t in seconds and x, y, z in g."""

import json
import struct

SI = 9.80665
EPOCH_NS = 1_773_480_600 * 10**9


def wired_packet(kind, *words):
    body = struct.pack("<BB4h", 0x55, kind, *words)
    return body + bytes([sum(body) % 256])


def witmotion_wired(t, *g):
    return wired_packet(0x51, *(round(a * 2048) for a in g), 2500) + wired_packet(0x52, 0x5155, 1, 2, 3)


def witmotion_bluetooth(t, *g):
    return struct.pack("<BB9h", 0x55, 0x61, *(round(a * 2048) for a in g), 0x6155, 5, 6, 7, 8, 9)


def nano(t, x, y, z):
    banner = "Accelerometer sample rate = 50.00 Hz\r\n\r\nAcceleration in g's\r\nX\tY\tZ\r\n" * (t == 0)
    return f"{banner}{x:.3f}\t{y:.3f}\t{z:.3f}\r\n".encode()


def mpu6050(t, x, y, z):
    return b"AccelX:%.2f,AccelY:%.2f,AccelZ:%.2f, GyroX:0.01,GyroY:1,GyroZ:0\r\n" % (x * SI, y * SI, z * SI)


def bangle(t, x, y, z):
    return f"C,20,-14,43\r\nA,{x:.3f},{y:.3f},{z:.3f}\r\n".encode()


def openlog(t, x, y, z):
    header = "Artemis OpenLog v2.3\r\nrtcDate,rtcTime,aX,aY,aZ,gX,gY,gZ,\r\n" * (t == 0)
    minutes, seconds = divmod(round(86_399 + t, 2) % 86_400, 60)
    clock = f"{int(minutes) // 60:02}:{int(minutes) % 60:02}:{seconds:05.2f}"
    return (
        f"{header}01/02/2027,{clock},{x * 1000:.2f},{y * 1000:.2f},{z * 1000:.2f},0.5,0.1,0.2,\r\n".encode()
    )


def puck(t, x, y, z):
    counts = {"x": round(x * 8192), "y": round(y * 8192), "z": round(z * 8192)}
    return (
        json.dumps({"ms": round(t * 1000), "acc": counts, "gyro": {"x": 0, "y": 1, "z": 0}}).encode() + b"\n"
    )


def sensor_logger(rows):
    """One message."""
    payload = [
        {
            "name": name,
            "time": EPOCH_NS + round(t * 1e9),
            "values": {"z": z * SI, "y": (y - less) * SI, "x": x * SI},
        }
        for name, less in (("accelerometer", 1), ("gravity", 0), ("totalacceleration", 0))
        for t, x, y, z in rows
    ]
    return json.dumps({"messageId": int(rows[0][0]), "deviceId": "one", "payload": payload}).encode() + b"\n"


def movesense(rows):
    """One message."""
    readings = [{"x": x * SI, "y": y * SI, "z": z * SI} for _, x, y, z in rows]
    return (
        json.dumps({"Body": {"Timestamp": 5000 + round(rows[0][0] * 1000), "ArrayAcc": readings}}).encode()
        + b"\n"
    )


BY_ROW = (witmotion_wired, witmotion_bluetooth, nano, mpu6050, bangle, openlog, puck)
BY_MESSAGE = (sensor_logger, movesense)


def reads_of(device, rows, per_read=5):
    """The bytes, with the times at which they arrive."""
    batches = (rows[start : start + per_read] for start in range(0, len(rows), per_read))
    return [
        (device(batch) if device in BY_MESSAGE else b"".join(device(*row) for row in batch), batch[-1][0])
        for batch in batches
    ]
