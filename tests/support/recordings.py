from edge.recordings.writer import RecordingWriter


def write_recording(path, chunks):
    """The first chunk names the channels."""
    chunks = list(chunks)
    with RecordingWriter(path, chunks[0].channels) as writer:
        for samples in chunks:
            writer.write(samples)
