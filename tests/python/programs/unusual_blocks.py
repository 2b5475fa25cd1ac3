"""Does inside a block what hooks on PyTorch are known to break. PyTorch is imported there too."""

import copy
import socket
import sys

import stepscope


def lightning():
    import lightning.pytorch as pl

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 8)

        def training_step(self, batch, _):
            return self.layer(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    pruning = pl.callbacks.ModelPruning("l1_unstructured", amount=0.5, parameter_names=["weight"])
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(max_epochs=2, callbacks=[pruning], **quiet)
    trainer.fit(model := Model(), torch.utils.data.DataLoader(torch.ones(6, 8), 2))
    assert int((copy.deepcopy(model).layer.weight == 0).sum()) == 48


def quantized():
    plain = torch.nn.Sequential(torch.nn.Linear(8, 4))
    model = torch.ao.quantization.quantize_dynamic(plain, {torch.nn.Linear})
    inputs = torch.ones(2, 8)
    assert torch.allclose(model(inputs), plain(inputs), atol=0.1)


def onnx():
    from onnx import load

    torch.onnx.export(torch.nn.Linear(8, 4).eval(), (torch.ones(2, 8),), "model.onnx")
    assert "Gemm" in [node.op_type for node in load("model.onnx").graph.node]


def rpc():
    from torch.distributed import rpc

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    options = rpc.TensorPipeRpcBackendOptions(
        init_method=address, num_worker_threads=2, _transports=["uv"], _channels=["basic"]
    )
    rpc.init_rpc("only", rank=0, world_size=1, rpc_backend_options=options)
    assert rpc.rpc_sync("only", torch.hypot, (torch.tensor(3.0), torch.tensor(4.0))) == 5
    rpc.shutdown()


for name in sys.argv[1:]:
    with stepscope.record(f"{name}.sqlite"):
        import torch

        globals()[name]()
