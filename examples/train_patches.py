"""Train a tiny PyTorch model to predict a simulation's next step from the three before it.

    mpirun -n 2 python examples/train_patches.py ['RUNS/*.bp' FIELD...]

Without arguments it first writes runs of waves to the folder waves. Each rank reads its own shard
of the windows, and the ranks average their gradients. It needs the extras `torch` and `mpi`.
"""

import glob
import os
import sys

import numpy as np
import torch
from mpi4py import MPI

import hyperslab as hs
from hyperslab import fn

EPOCHS = 5
HISTORY = 3
COMM = MPI.COMM_WORLD
# Without a GPU, PyTorch's CPU device runs the same code.
DEVICE = f"cuda:{COMM.rank % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"


def write_waves(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    y, x = np.mgrid[:64, :64] / 4
    for run, steps in enumerate((14, 9, 12)):
        with hs.File(f"{folder}/run{run}.bp", "w") as f:
            for step in range(steps):
                phase = x * np.cos(run) + y * np.sin(run) - 0.7 * step
                f["u"] = np.sin(phase).astype("f4")
                f["p"] = (1000 + 30 * np.cos(phase)).astype("f4")
                f.end_step()


def statistics(runs: str, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each field's mean and standard deviation over all steps of all runs. Collective."""
    rows = []
    for path in sorted(glob.glob(runs)):
        with hs.File(path, comm=COMM) as f:
            histories = [f[name].history for name in names]
            rows.append([[h.reduce(op) for h in histories] for op in ("count", "mean", "var")])
    counts, means, variances = np.moveaxis(np.array(rows, "f8"), 1, 0)
    mean = np.average(means, 0, counts)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, 0, counts))


@hs.pipeline_def(batch_size=16, device_id=DEVICE)
def past_and_next(runs: str, names: list[str]) -> tuple[hs.DataNode, hs.DataNode]:
    mean, stddev = (values.reshape(-1, 1, 1) for values in statistics(runs, names))
    windows = fn.readers.dataset(
        runs,
        names,
        window=HISTORY + 1,
        patch_shape=(16, 16),
        patch_stride=8,
        written_only=True,
        shuffle_after_epoch=True,
        comm=COMM,
        name="windows",
    )
    fields = fn.stack(windows, axis=1)  # (time, channel, y, x)
    fields = fn.normalize(fields, mean=mean, stddev=stddev)
    past = fields[:HISTORY]
    # Noise teaches the model to bear with its own errors when it runs on its predictions.
    return (past + fn.random.normal(past, stddev=0.02)).gpu(), fields[HISTORY].gpu()


def train(runs: str, names: list[str]) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)  # All ranks start from the same weights.
    model = torch.nn.Sequential(
        torch.nn.Flatten(1, 2),
        torch.nn.Conv2d(HISTORY * len(names), 16, 3, padding=1),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, len(names), 1),
    ).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    pipe = past_and_next(runs, names, seed=1, seed_offset=COMM.rank)
    batches = hs.BatchIterator(pipe, ["past", "next"], reader_name="windows", output="torch")

    for epoch in range(EPOCHS):
        total = 0.0
        for batch in batches:
            # A rank's last batch may be short or empty, so average over the cells of all ranks.
            cells = COMM.allreduce(batch["next"].numel())
            loss = (model(batch["past"]) - batch["next"]).square().sum() / cells
            optimizer.zero_grad()
            loss.backward()
            for parameter in model.parameters():
                gradient = parameter.grad.cpu()
                COMM.Allreduce(MPI.IN_PLACE, gradient.numpy())
                parameter.grad.copy_(gradient)
            optimizer.step()
            total += COMM.allreduce(loss.item())
        if COMM.rank == 0:
            print(f"epoch {epoch} on {DEVICE}: loss {total / len(batches):.4f}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        train(sys.argv[1], sys.argv[2:])
    elif len(sys.argv) == 1:
        if COMM.rank == 0:
            write_waves("waves")
        COMM.Barrier()
        train("waves/*.bp", ["u", "p"])
    else:
        sys.exit(__doc__)
