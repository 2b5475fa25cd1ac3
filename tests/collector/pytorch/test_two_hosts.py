"""One job on two hosts that share nothing but a folder and a cable.

Each host is a set of namespaces, with its own network, name, /dev/shm, pids and monotonic
clock. The second one's wall clock is five minutes ahead. The test is the login node.
"""

import contextlib
import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "two_hosts.py"
ADDRESSES = ["10.9.0.1", "10.9.0.2"]
SLOW_RANK = 3
# The host lasts until its standard input is closed, and all its processes end with it.
BOOT = """set -e; mount -t tmpfs tmpfs /dev/shm; mount --bind "$2" /etc/hosts; hostname "$1"
    ip link set lo up; echo up; read -r _"""


class Host:
    def __init__(self, name, hosts_file, uptime_s):
        spaces = ["--net", "--uts", "--ipc", "--mount-proc", "--pid", "--time", "--kill-child"]
        clocks = [f"--monotonic={uptime_s}", f"--boottime={uptime_s}"]
        self.keeper = subprocess.Popen(
            ["unshare", *spaces, *clocks, "sh", "-c", BOOT, "sh", name, hosts_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self.keeper.stdout.readline()) != "up\n":
            self.shut_down()
            pytest.skip(f"namespaces cannot be made here: {said}")
        pid = self.keeper.pid
        self.init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()

    def command(self, *words):
        return ["nsenter", "--all", "--target", self.init, *map(str, words)]

    def shut_down(self):
        self.keeper.communicate()


@pytest.fixture
def hosts(tmp_path):
    if not all(map(shutil.which, ["unshare", "nsenter", "ip", "hostname"])):
        pytest.skip("this needs unshare, nsenter, ip and hostname")
    names = tmp_path / "hosts"
    names.write_text(f"127.0.0.1 localhost\n{ADDRESSES[0]} node0\n{ADDRESSES[1]} node1\n")
    with contextlib.ExitStack() as stack:
        both = []
        for number in range(2):
            both.append(Host(f"node{number}", names, 100_000 * number))
            stack.callback(both[-1].shut_down)
        # Both ends are made inside the hosts, so they go with them.
        ends = [word for host in both for word in ("name", "cable", "netns", host.init)]
        cable = ["ip", "link", "add", *ends[:4], "type", "veth", "peer", *ends[4:]]
        if subprocess.run(cable, check=False).returncode != 0:
            pytest.skip("a veth pair cannot be made here")
        for host, address in zip(both, ADDRESSES, strict=True):
            plug_in = f"ip address add {address}/24 dev cable && ip link set cable up"
            subprocess.run(host.command("sh", "-c", plug_in), check=True)
        yield both


def wait_until(holds, what):
    deadline = time.monotonic() + 240
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.5)


def test_a_job_on_two_hosts_is_recorded_steered_and_judged_as_one(
    hosts, python, environment, bin_dir, stepscope, report, sql, line_of, tmp_path
):
    folder = tmp_path / "runs" / "job"
    get_stuck = tmp_path / "get stuck"
    log = tmp_path / "log"
    preloaded = ["libfaulty_disk.so", "libfast_clock.so"]
    lustre = {"FAULTY_FOLDER": str(folder), "FAULTY_SHARED": "1"}
    sanitizer = environment.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"

    def start(number, host, output):
        libraries = ":".join(str(bin_dir / "tests" / name) for name in preloaded[: number + 1])
        record = [bin_dir / "stepscope", "record", "-o", f"{folder}/", "--overhead", "5%", "--"]
        torchrun = [python, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
        place = [f"--node-rank={number}", "--master-addr=node0", "--master-port=29500"]
        own = {"GLOO_SOCKET_IFNAME": "cable", "LD_PRELOAD": libraries, "ASAN_OPTIONS": sanitizer}
        return subprocess.Popen(
            host.command(*record, *torchrun, *place, PROGRAM, SLOW_RANK, get_stuck),
            env=environment | lustre | own,
            stdout=output,
            stderr=output,
        )

    def steps_of_ranks():
        command = [bin_dir / "stepscope", "report", folder, "--json", "-"]
        done = subprocess.run(command, capture_output=True, check=False)
        assert all(node.poll() is None for node in nodes), log.read_text()
        ranks = json.loads(done.stdout)["ranks"] if done.returncode == 0 else []
        return [len(rank["steps"]) for rank in ranks]

    with log.open("a") as output:
        nodes = [start(number, host, output) for number, host in enumerate(hosts)]
    wait_until(lambda: sum(steps >= 12 for steps in steps_of_ranks()) == 4, "steps on all ranks")

    first, last = map(int, stepscope("capture", folder, "--steps=20", "--wait").stdout.split(":"))
    query = (
        f"SELECT count(*) AS n FROM steps WHERE has_detail AND number BETWEEN {first} AND {last}"
    )
    assert sql(folder, query) == [{"n": 4 * 20}]
    mixed = "SELECT number FROM steps GROUP BY 1 HAVING min(has_detail) < max(has_detail)"
    assert sql(folder, mixed) == []

    running = report(folder)
    assert [rank["rank"] for rank in running["ranks"]] == [0, 1, 2, 3]
    finding = running["findings"][0]
    assert (finding["rule"], finding["rank"]) == ("straggler", SLOW_RANK)
    assert finding["location"] == line_of(PROGRAM.name, "The slow line")
    skews_s = [rank["communication"]["clock_skew_ns"] / 1e9 for rank in running["ranks"]]
    assert skews_s == pytest.approx([0, 0, 300, 300], abs=1)

    watched = tmp_path / "watched"
    with watched.open("w") as output:
        watch = subprocess.Popen([bin_dir / "stepscope", "watch", folder], stdout=output)
    try:
        wait_until(lambda: "the slowest is rank 3 on node1" in watched.read_text(), "watch")
        get_stuck.touch()
        stuck_line = line_of(PROGRAM.name, "The stuck line")
        place = Path(stuck_line).name
        wait_until(lambda: place in log.read_text(), "the verdict")
        wait_until(lambda: place in watched.read_text(), "the hang in watch")
        for host in hosts:
            host.shut_down()
        assert watch.wait(240) == 0
    finally:
        watch.kill()
    for node in nodes:
        node.wait()

    told = [line for line in log.read_text().splitlines() if line.startswith("stepscope: ")]
    assert len(told) == len(set(told)), told
    killed = report(folder)
    assert killed["hang"]["suspect_ranks"] == [SLOW_RANK]
    assert killed["findings"][0]["location"] == stuck_line
