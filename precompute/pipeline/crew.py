"""Who does a run's work: threads and processes on this machine, or a cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from joblib import cpu_count

from precompute.execution.processes import process_pool, thread_pool
from precompute.execution.progress import Reporter
from precompute.execution.shards import Local, Workers, threads
from precompute.images.imageset import ImageSet
from precompute.images.sources.objects import Sent
from precompute.network.devices import THREADS
from precompute.network.network import Network
from precompute.pipeline.spool import Spool, room_in, scratch_folder

FEWEST_PROCESSES, MOST_PROCESSES = 3, 32
FEW_IMAGES = 200  # are done before processes have started


@dataclass(frozen=True)
class Crew:
    with_network: Workers
    on_host: Workers  # for work that needs no network
    ahead: Callable[[ImageSet], ImageSet]  # readies a shard's images, while it waits for its turn


@contextmanager
def hired(scheduler: str | None, network: Network, images: ImageSet, reporter: Reporter) -> Iterator[Crew]:
    if scheduler is not None:
        from precompute.execution.cluster import cluster

        with cluster(scheduler, network, reporter) as workers:
            yield Crew(workers, workers, lambda images: images)
        return
    cores = min(cpu_count(), MOST_PROCESSES)
    in_memory = isinstance(images.source.portable([]), Sent)  # sending such pictures costs more than it saves
    apart = cores > FEWEST_PROCESSES and len(images) >= FEW_IMAGES and not in_memory
    with ExitStack() as stack:  # the workers end before the pool that they wait for, and that before its files
        folder = stack.enter_context(scratch_folder())
        pool = stack.enter_context(process_pool(cores - 1) if apart else thread_pool(cores))
        workers = stack.enter_context(threads(network, THREADS[network.device.type]))
        spool = Spool(folder, pool, room_in(folder, images), images.fits_cache)
        yield Crew(workers, Local(None, pool, cores - 1) if apart else workers, spool.ahead)
