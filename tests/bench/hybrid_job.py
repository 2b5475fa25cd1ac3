"""Makes up the torch.profiler traces of a job with tensor, pipeline and data parallelism.

The eight ranks of a node divide each layer, four nodes are the stages of a pipeline, and the
pipelines divide the data. One rank's kernels take four times as long. All ranks are run together on
paper, so that whoever waits for that one is late for its other groups, as in a real job.
"""

import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

RANKS_OF_A_NODE = 8
STAGES = 4
STEPS = 5
MICRO_BATCHES = 2
MATMUL_US = 400
SLOWDOWN = 4
TRANSFER_US = 60
EPOCH_US = 1_700_000_000_000_000
MOST_LISTED_RANKS = 30  # Kineto abbreviates a longer list.


@dataclass
class Group:
    name: str
    description: str
    ranks: range
    calls: int = 0

    def labels(self) -> str:
        listed = str(list(self.ranks))
        if len(self.ranks) > MOST_LISTED_RANKS:
            listed = f"{listed.rsplit(',', len(self.ranks) - MOST_LISTED_RANKS + 1)[0]}, ..., "
            listed += f"{self.ranks[-1]}]"
        return (
            f'"Process Group Name": "{self.name}", "Process Group Ranks": "{listed}", '
            f'"Process Group Description": "{self.description}", "Group size": {len(self.ranks)}'
        )

    def config(self) -> dict[str, object]:
        ranks = list(self.ranks)
        return {
            "pg_name": self.name,
            "pg_desc": self.description,
            "backend_config": "cuda:nccl",
            "pg_size": len(ranks),
            "ranks": ranks,
        }


@dataclass
class Rank:
    """Its host runs ahead of its GPU, and waits for it at the end of each step."""

    number: int
    host_us: int = 0
    gpu_us: int = 0
    events: list[str] = field(default_factory=list)

    def add(self, category: str, name: str, start_us: int, end_us: int, arguments: str) -> None:
        place = '"pid": 0, "tid": 7' if category == "kernel" else '"pid": 100, "tid": 100'
        skew_us = 1000 * (self.number // RANKS_OF_A_NODE % 7)
        self.events.append(
            f'{{"ph": "X", "cat": "{category}", "name": "{name}", {place}, '
            f'"ts": {EPOCH_US + skew_us + start_us}, "dur": {end_us - start_us}, '
            f'"args": {{{arguments}}}}}'
        )

    def ready_us(self) -> int:
        return max(self.gpu_us, self.host_us + 10)

    def launch(self, operator: str, kernel: str, end_us: int, arguments: str) -> None:
        link = f'"External id": {len(self.events) + 1}'
        launch = f'{link}, "correlation": {len(self.events) + 1}'
        self.add("cpu_op", operator, self.host_us, self.host_us + 8, f"{link}, {arguments}")
        self.add("cuda_runtime", "cudaLaunchKernel", self.host_us + 2, self.host_us + 6, launch)
        on_gpu = f'{launch}, "device": 0, "stream": 7, {arguments}'
        self.add("kernel", kernel, self.ready_us(), end_us, on_gpu)
        self.host_us += 10
        self.gpu_us = end_us

    def end_step(self, number: int, start_us: int) -> None:
        link = f'"correlation": {len(self.events) + 1}'
        self.add("cuda_runtime", "cudaDeviceSynchronize", self.host_us, self.gpu_us + 5, link)
        self.host_us = self.gpu_us + 10
        self.add("user_annotation", f"ProfilerStep#{number}", start_us, self.host_us, "")


def slow_rank_of(count: int) -> int:
    return count // 2 + 13


class Job:
    def __init__(self, count: int) -> None:
        self.ranks = [Rank(number) for number in range(count)]
        self.noise = random.Random(0)
        self.messages: Counter[tuple[int, int]] = Counter()
        width = RANKS_OF_A_NODE * STAGES
        self.groups = [Group("0", "default_pg", range(count))]
        nodes = range(0, count, RANKS_OF_A_NODE)
        self.tensor = self.divide("mesh_tp", [range(at, at + RANKS_OF_A_NODE) for at in nodes])
        firsts = [first for first in range(count) if first % width < RANKS_OF_A_NODE]
        self.pipelines = self.divide(
            "mesh_pp", [range(at, at + width, RANKS_OF_A_NODE) for at in firsts]
        )
        self.data = self.divide("mesh_dp", [range(at, count, width) for at in range(width)])

    def divide(self, description: str, members: Sequence[range]) -> list[Group]:
        known = len(self.groups)
        self.groups += [Group(str(known + at), description, one) for at, one in enumerate(members)]
        return self.groups[known:]

    def compute(self, numbers: Sequence[int], operator: str, kernel: str, usual_us: int) -> None:
        for number in numbers:
            took_us = usual_us * (SLOWDOWN if number == slow_rank_of(len(self.ranks)) else 1)
            rank = self.ranks[number]
            end_us = rank.ready_us() + took_us + self.noise.randrange(4)
            rank.launch(operator, kernel, end_us, '"Input Dims": [[4096, 4096], [4096, 4096]]')

    def meet(self, kernel: str, labels: dict[int, str]) -> None:
        end_us = max(self.ranks[number].ready_us() for number in labels) + TRANSFER_US
        size = '"In msg nelems": 1048576, "Out msg nelems": 1048576, "dtype": "BFloat16"'
        for number, own in labels.items():
            self.ranks[number].launch("record_param_comms", kernel, end_us, f"{own}, {size}")

    def all_reduce(self, group: Group) -> None:
        group.calls += 1
        labels = f'"Collective name": "allreduce", {group.labels()}, "Seq": {group.calls}'
        self.meet("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", dict.fromkeys(group.ranks, labels))

    def send(self, group: Group, stage: int, to_stage: int) -> None:
        ends = group.ranks[stage], group.ranks[to_stage]
        self.messages[ends] += 1
        both = f'{group.labels()}, "Seq": {self.messages[ends]}'
        sends = f'"Collective name": "send", {both}, "Rank": {stage}, "Dst Rank": {to_stage}'
        receives = f'"Collective name": "recv", {both}, "Rank": {to_stage}, "Src Rank": {stage}'
        self.meet("ncclDevKernel_SendRecv", {ends[0]: sends, ends[1]: receives})

    def run_stage(self, stage: int, next_stage: int) -> None:
        for node in self.tensor[stage::STAGES]:
            self.compute(node.ranks, "aten::mm", "sm90_xmma_gemm_bf16bf16_bf16f32", MATMUL_US)
            self.all_reduce(node)
        if 0 <= next_stage < STAGES:
            for group in self.pipelines:
                self.send(group, stage, next_stage)

    def run_step(self, number: int) -> None:
        starts_us = [rank.host_us for rank in self.ranks]
        for direction in (1, -1):
            for stage in MICRO_BATCHES * list(range(STAGES))[::direction]:
                self.run_stage(stage, stage + direction)
        for group in self.data:
            self.all_reduce(group)
        self.compute(self.groups[0].ranks, "aten::_fused_adamw_", "multi_tensor_apply_kernel", 50)
        for rank, start_us in zip(self.ranks, starts_us, strict=True):
            rank.end_step(number, start_us)


def write_job(folder: Path, count: int) -> None:
    """Write rank0.json and so on. The count is a multiple of 32, and 64 at least."""
    job = Job(count)
    for number in range(STEPS):
        job.run_step(number)
    configs: list[list[str]] = [[] for _ in job.ranks]
    for group in job.groups:
        config = json.dumps(group.config())
        for number in group.ranks:
            configs[number].append(config)
    folder.mkdir()
    for rank, own in zip(job.ranks, configs, strict=True):
        (folder / f"rank{rank.number}.json").write_text(
            '{"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": "NVIDIA H100"}],\n'
            f'"distributedInfo": {{"backend": "nccl", "rank": {rank.number}, '
            f'"world_size": {count}, "pg_config": [{", ".join(own)}]}},\n'
            f'"host_name": "node{rank.number // RANKS_OF_A_NODE}",\n'
            '"traceEvents": [\n' + ",\n".join(rank.events) + "]}"
        )
