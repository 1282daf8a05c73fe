"""From the files that people have to a Trace. `files.read_trace` chooses the reader."""
