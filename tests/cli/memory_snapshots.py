"""Makes memory snapshots in the form that PyTorch gives them."""

MIB = 1 << 20
TORCH = "/env/lib/python3.12/site-packages/torch/"


def frames(*calls):
    return [{"filename": file, "line": line, "name": name} for file, line, name in calls]


LOOP = ("train.py", 20, "main")
WEIGHTS = frames((TORCH + "nn/modules/module.py", 900, "_apply"), ("train.py", 5, "main"))
FORWARD = frames((TORCH + "nn/functional.py", 9, "gelu"), ("model.py", 41, "forward"), LOOP)
BACKWARD = frames((TORCH + "_tensor.py", 600, "backward"), LOOP)
UPDATE = frames((TORCH + "optim/adam.py", 200, "_init_group"), ("train.py", 24, "main"))
ZERO_GRAD = frames((TORCH + "optim/optimizer.py", 950, "zero_grad"), LOOP)


class Allocator:
    """One segment on one device, in which no address is used twice."""

    def __init__(self, reserved=1024 * MIB, device=0):
        self.reserved = reserved
        self.device = device
        self.time_us = 1_700_000_000_000_000
        self.next_address = 1 << 40
        self.live = {}
        self.history = []
        self.annotations = []

    def record(self, action, size, stack=(), **fields):
        self.time_us += 100
        entry = {"action": action, "size": size, "time_us": self.time_us, "frames": list(stack)}
        self.history.append(entry | fields)

    def annotate(self, stage, name):
        self.time_us += 100
        self.annotations.append({"stage": stage, "name": name, "time_us": self.time_us})

    def allocate(self, size, stack=()):
        address = self.next_address
        rounded = -(-size // 512) * 512
        self.next_address += rounded
        self.live[address] = {"address": address, "size": rounded, "requested_size": size}
        self.live[address] |= {"state": "active_allocated", "frames": list(stack)}
        self.record("alloc", size, stack, addr=address)
        return address

    def free(self, address, stack=()):
        size = self.live.pop(address)["requested_size"]
        for action in ("free_requested", "free_completed"):
            self.record(action, size, stack, addr=address)

    def train(self, steps, leak=0, mark=False):
        self.allocate(10 * MIB, WEIGHTS)
        for step in range(steps):
            if mark:
                self.annotate("START", f"ProfilerStep#{step + 5}")
            saved = self.allocate(100 * MIB, FORWARD)
            if leak:
                self.allocate(leak, frames(("model.py", 77, "forward"), LOOP))
            gradient = self.allocate(11 * MIB)
            self.free(self.allocate(7 * MIB))
            self.free(saved)
            if step == 0:
                self.allocate(20 * MIB, UPDATE)
            self.free(self.allocate(3 * MIB, UPDATE), UPDATE)
            self.free(gradient, ZERO_GRAD)
            if mark:
                self.annotate("END", f"ProfilerStep#{step + 5}")
        return self

    def segment(self):
        blocks = list(self.live.values())
        return {
            "device": self.device,
            "address": 1 << 40,
            "total_size": self.reserved,
            "blocks": blocks,
        }

    def snapshot(self):
        return {
            "segments": [self.segment()],
            "device_traces": [[] for _ in range(self.device)] + [self.history],
            "external_annotations": self.annotations,
        }
