"""Two jobs whose steps are mostly Python and small operators, so that detail costs them much."""

import argparse
import os
import tempfile

import torch
import torch.distributed as dist
from torch import nn

ROLLOUT = 64
UPDATES_PER_ROLLOUT = 8


def reinforce(steps: int) -> None:
    """Gather experience one action at a time, and make several updates from it."""
    policy = nn.Sequential(
        nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 4)
    )
    optimizer = torch.optim.Adam(policy.parameters(), 1e-4)
    state, effects = torch.randn(8), torch.randn(4, 8)
    for step in range(steps):
        if step % UPDATES_PER_ROLLOUT == 0:
            seen, chosen = [], []
            for _ in range(ROLLOUT):
                with torch.no_grad():
                    action = torch.distributions.Categorical(logits=policy(state)).sample()
                seen.append(state)
                chosen.append(action)
                state = torch.tanh(state + effects[int(action)])
            states, actions = torch.stack(seen), torch.stack(chosen)
        likelihood = torch.distributions.Categorical(logits=policy(states)).log_prob(actions)
        optimizer.zero_grad()
        (likelihood * states[:, 0]).mean().backward()
        optimizer.step()


def shard(steps: int) -> None:
    """Train under FSDP2 on two ranks."""
    from torch.distributed.fsdp import fully_shard

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        rank = int(child == 0)
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
        mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
        blocks = [
            nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 128)) for _ in range(4)
        ]
        model = nn.Sequential(*blocks)
        for unit in (*blocks, model):
            fully_shard(unit, mesh=mesh)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
        batch = torch.randn(64, 128)
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        dist.destroy_process_group()
        if child == 0:
            os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    jobs = {"rl": reinforce, "fsdp": shard}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    jobs[options.job](options.steps)
