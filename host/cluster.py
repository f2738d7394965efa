"""Batch work on a Dask cluster, behind the same interface as the local cores."""

from collections.abc import Iterator
from contextlib import contextmanager

from occam.shared.compute.workers import LOCAL, Workers
from occam.shared.errors import OccamError, require_module

_TO_CONNECT_S = 10


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """With no scheduler's address, this machine's. Jobs carry their data, so workers need OC-Cam but no shared disk."""
    if address is None:
        yield LOCAL
        return
    distributed = require_module("distributed", "install OC-Cam with its cluster extra: pip install '.[cluster]'")
    try:
        client = distributed.Client(address, timeout=_TO_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OccamError(f"no Dask scheduler answers at {address} ({error}); start one by `dask scheduler`") from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise OccamError(f"the cluster at {address} has no workers; start some by `dask worker {address}`")
        yield Workers(client.get_executor(pure=False), threads)
