"""Blocks on the workers of a Dask cluster.

The study travels as a worker plugin, so each worker gets it once, also one that joins or restarts later. A
task then only names its blocks, which any worker can run, or run again.
"""

import math
import pickle
import threading
import time
import uuid
from concurrent.futures import CancelledError, Future
from typing import Any

import cloudpickle
from distributed import Client, Worker, WorkerPlugin, get_worker

from saltus.ensemble.backends.block import run_block
from saltus.ensemble.blocks import Block
from saltus.ensemble.study import Outcome, Study
from saltus.errors import ModelError
from saltus.version import __version__

RECOUNT = 2.0  # seconds between counts of the workers


class _Parcel(WorkerPlugin):
    def __init__(self, study: Study) -> None:
        try:
            self.contents, self.version = cloudpickle.dumps(study), __version__
        except (TypeError, pickle.PicklingError) as error:
            raise ModelError(
                f"The model cannot be sent to the workers: {error}. Keep files, locks and connections out of "
                "its functions and callbacks."
            ) from error

    def setup(self, worker: Worker) -> None:
        self.lock, self.is_wanted = threading.Lock(), True
        self.study: Study | None = None

    def teardown(self, worker: Worker) -> None:
        self.is_wanted = False

    def opened(self) -> Study:
        if self.version != __version__:
            raise ModelError(f"A worker has saltus {__version__}, not {self.version}. Install one version.")
        with self.lock:
            self.study = self.study or pickle.loads(self.contents)
            return self.study

    def watch(self, _: object) -> None:
        if not self.is_wanted:
            raise CancelledError


def saltus_blocks(name: str, blocks: list[Block]) -> list[Outcome]:
    parcel: Any = get_worker().plugins[name]
    return [run_block(parcel.opened(), block, 1, parcel.watch) for block in blocks]


class Cluster:
    def __init__(self, study: Study, client: Client) -> None:
        if client.status != "running" or client.asynchronous:
            raise ModelError(f"workers={client!r} is closed or asynchronous. Make a new, ordinary Client.")
        self.client, self.name = client, f"saltus-{uuid.uuid4().hex}"
        self.executor = client.get_executor(pure=False)
        self._threads, self._asked = 1, -math.inf
        client.register_plugin(_Parcel(study), name=self.name)

    def start(self, blocks: list[Block]) -> Future[list[Outcome]]:
        return self.executor.submit(saltus_blocks, self.name, blocks)

    def threads(self) -> int:
        """One more than the cluster's threads, so that an adaptive cluster sees work waiting and grows."""
        if time.monotonic() > self._asked + RECOUNT:
            self._threads, self._asked = sum(self.client.nthreads().values()) + 1, time.monotonic()
        return self._threads

    def close(self) -> None:
        if self.client.status == "running":
            self.executor.shutdown(wait=False)
            self.client.unregister_worker_plugin(self.name)
