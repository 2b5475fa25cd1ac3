"""Another library has taken the dispatch key at which collectives are recorded."""

import forked_ranks
import torch

library = torch.library.Library("c10d", "IMPL")
library.impl("barrier", torch.library.fallthrough_kernel, "BackendSelect")
forked_ranks.run(lambda _: torch.distributed.all_reduce(torch.ones(1)), 1)
