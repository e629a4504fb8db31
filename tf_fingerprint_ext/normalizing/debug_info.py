"""Keeps the stack traces of `save_debug_info=True` with their nodes, in a stable order."""

from collections.abc import Mapping
from typing import NamedTuple

from tf_fingerprint_ext.formats import wire
from tf_fingerprint_ext.normalizing import generated
from tf_fingerprint_ext.protos import saved_model_view_pb2 as view


class Renamed(NamedTuple):
    """The new names in a MetaGraph, by the old ones."""

    functions: Mapping[bytes, bytes]
    nodes: Mapping[bytes, Mapping[bytes, bytes]]  # For each function.

    def key(self, old: bytes) -> bytes:
        node, at, function = old.partition(b"@")
        nodes = self.nodes.get(function, {})
        if node in nodes:
            node = nodes[node]
        elif function:  # A capture, which has another name here than as an argument.
            node = generated.NODE_COUNTER.sub(b"0", node)
        return node + at + self.functions.get(function, function)


def stable_debug_info(old: view.GraphDebugInfo, renamed: Renamed) -> view.GraphDebugInfo:
    """The same traces, with files, frames and traces numbered by first use."""
    new = view.GraphDebugInfo()
    old_frames, old_traces = wire.as_map(old.frames_by_id), wire.as_map(old.traces_by_id)
    files: dict[bytes, int] = {}
    frames: dict[bytes, int] = {}
    traces: dict[bytes, int] = {}

    def moved_frame(frame: view.FileLineCol) -> view.FileLineCol:
        frame = wire.copy(frame)
        if 0 <= frame.file_index < len(old.files):
            frame.file_index = files.setdefault(old.files[frame.file_index], len(files))
        return frame

    def moved_trace(trace: view.StackTrace) -> view.StackTrace:
        used = [moved_frame(old_frames[i]) for i in trace.frame_id if i in old_frames]
        return view.StackTrace(
            file_line_cols=[moved_frame(frame) for frame in trace.file_line_cols],
            frame_id=[frames.setdefault(f.SerializeToString(), len(frames) + 1) for f in used],
        )

    def contents(trace: view.StackTrace) -> list[tuple[int, bytes]]:
        used = [*trace.file_line_cols, *(old_frames[i] for i in trace.frame_id if i in old_frames)]
        return [(frame.line, frame.func) for frame in used]

    def by_new_key(found: Mapping[bytes, view.StackTrace]) -> dict[bytes, view.StackTrace]:
        rows = [(renamed.key(key), trace) for key, trace in found.items()]
        return dict(sorted(rows, key=lambda row: (row[0], contents(row[1]))))

    for key, trace in by_new_key(wire.as_map(old.traces)).items():
        new.traces.add(key=key, value=moved_trace(trace))
    named = {e.key: old_traces[e.value] for e in old.name_to_trace_id if e.value in old_traces}
    for key, trace in by_new_key(named).items():
        number = traces.setdefault(moved_trace(trace).SerializeToString(), len(traces) + 1)
        new.name_to_trace_id.add(key=key, value=number)
    new.files.extend(files)
    for raw, number in frames.items():
        new.frames_by_id.add(key=number, value=view.FileLineCol.FromString(raw))
    for raw, number in traces.items():
        new.traces_by_id.add(key=number, value=view.StackTrace.FromString(raw))
    return new
