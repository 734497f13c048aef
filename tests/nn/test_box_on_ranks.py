import torch
import torch.distributed as dist

from lno_plugin import LNO

SIZES = {"in_channels": 0, "out_channels": 1, "pos_dim": 1, "hidden_channels": 8, "n_latents": 4}


def on_each_rank(rank, store):
    dist.init_process_group("gloo", store=dist.FileStore(store, 2), rank=rank, world_size=2)
    pos = torch.tensor([[[0.0], [2.0]], [[1.0], [5.0]]])[rank]

    model = LNO(**SIZES, bounds="auto")
    by_samples = torch.nn.parallel.DistributedDataParallel(model)
    for _ in range(2):
        by_samples(None, pos).sum().backward()
    assert model.box.extent == 2

    model = LNO(**SIZES, bounds="auto")
    with model.sharded():
        model(None, pos)
    assert model.box.extent == 5
    dist.destroy_process_group()


def test_ranks_settle_on_one_box(tmp_path):
    torch.multiprocessing.spawn(on_each_rank, (str(tmp_path / "store"),), nprocs=2)
