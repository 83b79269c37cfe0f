import os

import joblib
import pytest
from threadpoolctl import threadpool_info

from bids_idgcn.core.settings import RunSettings
from bids_idgcn.core.workers import cpus, parallel_map, worker_count


def test_workers_respect_nprocs_memory_and_the_machine(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert [cpus(RunSettings(nprocs=asked)) for asked in (None, 3, 64)] == [8, 3, 8]
    assert [worker_count(RunSettings(mem_mb=mb)) for mb in (100, 1600, 10**6)] == [1, 3, 8]


@pytest.mark.parametrize("workers", [1, 2])
def test_results_keep_their_order_and_each_call_has_one_thread(workers):
    def describe(item):
        return item, os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    results = parallel_map(describe, range(6), workers=workers, description="")
    items, processes, threads = zip(*results, strict=True)
    assert items == tuple(range(6))
    assert set(threads) == {1}
    assert (os.getpid() in processes) == (workers == 1)
