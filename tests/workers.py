"""A script whose worker builds an adapter, and prints how JAX would then take a GPU's memory."""

import multiprocessing
import sys

from jaxlib import xla_client

from jaxenv.adapters.gymnasium import Env
from tests.toys import Fuses


def report():
    print(xla_client.generate_pjrt_gpu_plugin_options().get("preallocate", "default"), flush=True)


def work():
    report()  # before JAX starts, which is when it reads this
    Env(Fuses())


if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
    report()
    sys.exit(worker.exitcode)
