"""exchange.py COPY_CHECKPOINT FOLDER sends tensors of every dtype through the engine and back."""

import subprocess
import sys

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

copy_checkpoint, folder = sys.argv[1:]
sent, returned = f"{folder}/sent.safetensors", f"{folder}/returned.safetensors"

dtypes = [torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8, torch.bool]
tensors = {str(dtype): torch.arange(15).view(3, 5).to(dtype) for dtype in dtypes}
tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3), '"naïve"': torch.ones(1)}
save_file(tensors, sent, metadata={"epoch": "7"})

subprocess.run([copy_checkpoint, sent, returned], check=True)

tensors |= {f"{name} as f32": tensor.float() for name, tensor in tensors.items()}
torch.testing.assert_close(load_file(returned), tensors, rtol=0, atol=0)
print(safe_open(returned, "pt").metadata()["epoch"])
