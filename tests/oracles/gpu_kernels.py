"""Compiles each benchmark's step for a GPU that need not be there, and counts its kernels and loops.

    pip install --no-deps jax-cuda13-pjrt jax-cuda13-plugin nvidia-cuda-nvcc nvidia-nvvm
    JAX_PLATFORMS=cpu python -m tests.oracles.gpu_kernels SPEC [CASE ...]

The plug-in's version must be jax's. SPEC describes the card: in XLA's source it is
xla/backends/gpu/target_config/specs/h100_sxm.txtpb.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from unittest import mock

import jax
from jax.experimental import topologies

import jaxenv
from jaxenv.cli.suite import CASES

NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier", "after-all"}
INSTRUCTION = re.compile(r"^\s+(?:ROOT )?%\S+ = (?:\(.*?\)|\S+) ([a-z-]+)\((.*)", re.MULTILINE)


def compiled_for(device, batch):
    # The games choose some sizes by the backend while they are traced.
    with mock.patch("jax.default_backend", return_value="gpu"):
        key, params = jax.random.key(0), batch.params
        state, ts = jax.eval_shape(batch.reset, key)
        placed = jax.sharding.SingleDeviceSharding(device)
        arguments = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=placed),
            (state, jax.eval_shape(batch.sample_action, key, ts), params),
        )
        step = jax.jit(
            lambda state, action, params: batch.step(state, action, params=params), donate_argnums=0
        )
        return step.lower(*arguments).compile()


def count(text):
    """Launches outside any loop and in loops' bodies, and loops by whether their length is fixed."""
    bodies = dict(re.findall(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))
    counts = Counter()

    def visit(name, place):
        for kind, rest in INSTRUCTION.findall(bodies[name]):
            if kind == "while":
                counts["fixed loops" if "known_trip_count" in rest else "data-dependent loops"] += 1
            if kind in ("while", "conditional", "call"):
                for callee in filter(bodies.get, re.findall(r"%[\w.-]+", rest)):
                    visit(callee, "kernels in loops" if kind == "while" else place)
            elif kind not in NO_KERNEL:
                counts[place] += 1

    visit("ENTRY", "kernels outside loops")
    return dict(sorted(counts.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spec", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save each compiled program as text")
    args = parser.parse_args()
    jax.devices()
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=args.spec.read_text(), topology="1x1x1"
    )
    for name in args.cases:
        case = CASES[name]
        text = compiled_for(topology.devices[0], jaxenv.Batch(case.make(), 4 * case.num_envs)).as_text()
        if args.keep:
            (args.keep / f"{name}.txt").write_text(text)
        print(name, count(text), flush=True)


if __name__ == "__main__":
    main()
