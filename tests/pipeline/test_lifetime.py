"""Memory, threads, signals, fork and exit."""

import gc
import os
import signal
import time

import numpy as np
import pytest

from hyperslab import BatchIterator, Pipeline, fn
from support.pipelines import ids, pipeline_of, reading, run_ids
from support.processes import finish, run_python, start_python


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for i in range(12):
        np.save(folder / f"{i:02}.npy", np.full(60_000 + 9_000 * (i // 4) * (i % 3), i, "f4"))
    return sorted(folder.iterdir())


def test_held_samples_stay_valid_while_memory_is_recycled(large_files):
    pipe = reading(large_files)
    held = []
    for run in range(60):
        (batch,) = pipe.run()
        if run % 7 == 0:
            held.append(((2 * run + 1) % 12, batch[1]))
    pipe.close()
    del pipe, batch
    assert all((sample == value).all() for value, sample in held)


def resident_bytes():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_memory_stays_flat(large_files):
    x = fn.normalize(fn.readers.numpy(files=large_files, random_shuffle=True, name="r"))
    iterator = BatchIterator(
        pipeline_of(fn.python_function(x, function=abs), 4), "x", reader_name="r"
    )
    sizes = [max(resident_bytes() for _ in iterator) for _ in range(100)]
    # The epochs after the tenth read 330 MB.
    assert max(sizes) - max(sizes[:10]) < 24 << 20


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def test_a_dropped_pipeline_ends_its_threads(files):
    class WithMethod(Pipeline):
        def same(self, x):
            return x

        def define_graph(self):
            return fn.python_function(fn.readers.numpy(files=files), function=self.same)

    before = thread_ids()
    pipes = [reading(files), WithMethod(2, 3)]
    assert [run_ids(pipe, 1) for pipe in pipes] == [[[0, 1]]] * 2
    assert len(thread_ids() - before) == 6
    del pipes
    deadline = time.monotonic() + 30
    while thread_ids() - before and time.monotonic() < deadline:
        gc.collect()
    assert not thread_ids() - before


def test_a_closed_pipeline_says_so_and_still_has_its_checkpoint(files):
    pipe = reading(files)
    pipe.run()
    pipe.close()
    with pytest.raises(RuntimeError, match="closed"):
        pipe.run()
    assert run_ids(reading(files, pipeline={"checkpoint": pipe.checkpoint()}), 1) == [[2, 3]]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_goes_on_where_its_parent_was(files):
    pipe = pipeline_of(fn.python_function(fn.readers.numpy(files=files), function=abs))
    pipe.run()
    child = os.fork()
    if child == 0:
        try:
            os._exit(run_ids(pipe, 3) != [[2, 3], [4, 5], [6, 7]])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert ids(pipe.run()[0]) == [2, 3]


STUCK = """
import threading, time, hyperslab as hs
started, go_on = threading.Event(), threading.Event()
def stuck(x):
    started.set()
    go_on.wait()
    return x
with hs.Pipeline(2, 2) as pipe:
    pipe.set_outputs(hs.fn.python_function(hs.fn.external_source(lambda i: [i]), function=stuck))
"""


def test_ctrl_c_interrupts_run_and_loses_no_batch():
    script = f"""{STUCK}
threading.Thread(target=lambda: (started.wait(), print(flush=True))).start()
try:
    pipe.run()
except KeyboardInterrupt:
    go_on.set()
    print([int(pipe.run()[0][0]) for _ in range(3)])
"""
    process = start_python(script)
    process.stdout.readline()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert finish(process).strip() == "[0, 1, 2]"


@pytest.mark.parametrize(
    "script",
    [
        f"{STUCK}\nthreading.excepthook = lambda _: None\n"
        "threading.Thread(target=pipe.run, daemon=True).start()\nstarted.wait()",
        "import hyperslab as hs\npipe = hs.Pipeline(4, 2, prefetch_queue_depth=50)\n"
        "pipe.set_outputs(hs.fn.random.uniform(shape=10**6)[0])\nkept = pipe.run()",
    ],
    ids=["in a function", "while prefetching"],
)
def test_the_interpreter_exits_cleanly(script):
    assert run_python(f"{script}\nprint('at the end')") == "at the end\n"
