"""Train a tiny PyTorch model to denoise patches of a field, straight from a BP file.

    mpirun -n 2 python examples/train_patches.py [FILE.bp DATASET]

Without arguments it first writes a field of waves to waves.bp. Each rank reads its own shard of the
patches, and the ranks average their gradients. It needs the extras `torch` and `mpi`.
"""

import sys

import numpy as np
import torch
from mpi4py import MPI

import hyperslab as hs
from hyperslab import fn

EPOCHS = 5
COMM = MPI.COMM_WORLD


def write_waves(path: str) -> None:
    y, x = np.mgrid[:128, :128] / 6
    with hs.File(path, "w") as f:
        for step in range(4):
            f["E"] = (np.sin(x + step) * np.cos(y - step)).astype("f4")
            f.end_step()


@hs.pipeline_def(batch_size=16)
def patch_pairs(path: str, name: str) -> tuple[hs.DataNode, hs.DataNode]:
    patch = fn.readers.dataset(
        path,
        name,
        patch_shape=(16, 16),
        random_patches=500,
        written_only=True,
        comm=COMM,
        name="patches",
    )
    clean = fn.normalize(fn.flip(patch, axis=(0, 1), when=fn.random.coin_flip(shape=2)))[None]
    return clean + fn.random.uniform(clean, range=(-1, 1)), clean


def train(path: str, name: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)  # All ranks start from the same weights.
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(8, 1, 3, padding=1)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    pipe = patch_pairs(path, name, seed=COMM.rank)
    batches = hs.BatchIterator(pipe, ["noisy", "clean"], reader_name="patches", output="torch")

    for epoch in range(EPOCHS):
        total = 0.0
        for batch in batches:
            # A rank's last batch may be short or empty, so average over the cells of all ranks.
            cells = COMM.allreduce(batch["clean"].numel())
            loss = (model(batch["noisy"]) - batch["clean"]).square().sum() / cells
            optimizer.zero_grad()
            loss.backward()
            for parameter in model.parameters():
                COMM.Allreduce(MPI.IN_PLACE, parameter.grad.numpy())
            optimizer.step()
            total += COMM.allreduce(loss.item())
        if COMM.rank == 0:
            print(f"epoch {epoch}: loss {total / len(batches):.4f}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        train(*sys.argv[1:])
    elif len(sys.argv) == 1:
        if COMM.rank == 0:
            write_waves("waves.bp")
        COMM.Barrier()
        train("waves.bp", "E")
    else:
        sys.exit(__doc__)
