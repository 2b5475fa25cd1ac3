"""Made-up dumps of PyTorch's flight recorder."""

import gzip
import json
import pickle
from pathlib import Path
from typing import Any

START_NS = 1_700_000_000 * 10**9


class Dump:
    """One rank's dump. `groups` maps each name to its ranks, in the order of their making."""

    def __init__(self, groups: dict[str, list[int]], backend: str = "nccl") -> None:
        self.groups = groups
        self.backend = backend
        self.entries: list[dict[str, Any]] = []
        self.collectives = dict.fromkeys(groups, 0)
        self.pairs = dict.fromkeys(groups, 0)
        self.status: dict[str, dict[str, int]] = {}

    def add(self, name: str, group: str, is_done: bool, number: int, **fields: Any) -> "Dump":
        own_id = 2 * list(self.groups).index(group)
        status = self.status.setdefault(str(own_id), {"last_completed_collective": -1})
        status["last_enqueued_collective"] = number
        if is_done:
            status["last_completed_collective"] = number
        self.entries.append(
            {
                "frames": [{"name": "main", "filename": "/job/train.py", "line": len(name)}],
                "record_id": len(self.entries),
                "pg_id": own_id,
                "process_group": (group, "default_pg" if group == "0" else "undefined"),
                "collective_seq_id": self.collectives[group],
                "p2p_seq_id": self.pairs[group],
                "profiling_name": f"{self.backend}:{name}",
                "time_created_ns": START_NS + 10**6 * len(self.entries),
                "input_sizes": [[8]],
                "input_dtypes": ["Float"],
                "state": "completed" if is_done and self.backend == "nccl" else "scheduled",
                "retired": is_done,
                "is_p2p": False,
                **fields,
            }
        )
        return self

    def did(self, count: int, group: str = "0") -> "Dump":
        for _ in range(count):
            self.calls("all_reduce", group, is_done=True)
        return self

    def calls(
        self, name: str = "all_reduce", group: str = "0", is_done: bool = False, **fields: Any
    ) -> "Dump":
        self.collectives[group] += 1
        return self.add(name, group, is_done, self.collectives[group], **fields)

    def posts(self, name: str, group: str = "0", is_done: bool = False) -> "Dump":
        self.pairs[group] += 1
        return self.add(name, group, is_done, self.pairs[group], is_p2p=True)

    def batch(self, *names: str, is_done: bool = False) -> "Dump":
        self.pairs["0"] += 1
        for name in names:
            self.add(name, "0", False, self.pairs["0"], is_p2p=True)
        return self.add("coalesced", "0", is_done, self.pairs["0"], is_p2p=True)

    def data(self, only_active: bool = False) -> dict[str, Any]:
        config = {
            name: {"name": name, "desc": "", "ranks": str(ranks)}
            for name, ranks in self.groups.items()
        }
        entries = [e for e in self.entries if not (only_active and e["state"] == "completed")]
        return {"version": "2.9", "pg_config": config, "pg_status": self.status, "entries": entries}

    def write(self, path: Path, only_active: bool = False) -> Path:
        data = self.data(only_active)
        if ".json" in path.suffixes:
            content = json.dumps(data, sort_keys=True).encode()
        else:
            content = pickle.dumps(data, protocol=2)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
        return path


def job(size: int, backend: str = "nccl", **subgroups: list[int]) -> list[Dump]:
    """Return each rank's dump. A subgroup is named as `g1=[0, 1]`."""
    groups = {"0": list(range(size)), **{name[1:]: ranks for name, ranks in subgroups.items()}}
    return [
        Dump({name: ranks for name, ranks in groups.items() if rank in ranks}, backend)
        for rank in range(size)
    ]
