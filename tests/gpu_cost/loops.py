"""Counts the turns that a function's loops really take, by tracing it again with a counter in each.

A GPU waits for the host at every test of a data-dependent loop's condition, so those tests are its waits.
"""

from collections import Counter

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core, source_info_util

LABEL = "LOOP_"  # begins the name of a loop's scope, which the compiled program keeps
HELPERS = ("kit/grids", "kit/slots", "kit/trees")


def is_barrier(equation):
    """`materialize`, which is a loop that never turns on a CPU, and nothing on a GPU."""
    return bool(equation.params.get("branches_platforms"))


def flattened(equations):
    """The equations that a GPU would run, each followed by those inside it."""
    for equation in equations:
        if not is_barrier(equation):
            yield equation
            for inner in core.jaxprs_in_params(equation.params):
                yield from flattened(inner.eqns)


def source_of(equation):
    """The innermost line of jaxenv that made an equation, leaving out the helpers; or None."""
    traceback = equation.source_info.traceback
    frames = [frame for frame in (traceback.frames if traceback else ()) if "/jaxenv/" in frame.file_name]
    lines = (f"{frame.file_name.split('/jaxenv/')[-1]}:{frame.line_num}" for frame in frames)
    return next((line for line in lines if not line.startswith(HELPERS)), None)


class Labelled:
    """`function`, with each loop in a scope of its own name. Equal traces get equal names."""

    def __init__(self, function):
        self.function = function

    def __call__(self, *args):
        # A new function each time, because the trace depends on the code path.
        closed, shapes = jax.make_jaxpr(lambda *args: self.function(*args), return_shape=True)(*args)
        self._seen, self._caller = Counter(), "unknown"
        return jax.tree.unflatten(jax.tree.structure(shapes), self._run(closed, *jax.tree.leaves(args)))

    def loop(self, label, goes_on, turn, carry):
        return lax.while_loop(goes_on, turn, carry)

    def _run(self, closed, *args):
        jaxpr = closed.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))

        def read(variable):
            return variable.val if isinstance(variable, core.Literal) else values[variable]

        for equation in jaxpr.eqns:
            with source_info_util.user_context(equation.source_info.traceback):
                results = self._apply(equation, *map(read, equation.invars))
            values.update(zip(equation.outvars, results, strict=True))
        return [read(variable) for variable in jaxpr.outvars]

    def _apply(self, equation, *args):
        name, params = equation.primitive.name, equation.params
        if not any(each.primitive.name == "while" for each in flattened([equation])):
            result = equation.primitive.bind(*args, **equation.primitive.get_bind_params(params))
            return result if equation.primitive.multiple_results else [result]
        outer, self._caller = self._caller, source_of(equation) or self._caller
        if name == "while":
            results = self._while(params, args)
        elif name == "scan":
            results = self._scan(params, args)
        elif name == "cond":
            results = lax.switch(args[0], [self._runner(branch) for branch in params["branches"]], *args[1:])
        else:
            called = {"jit": "jaxpr", "custom_vmap_call": "call", "closed_call": "call_jaxpr"}[name]
            results = self._run(params[called], *args)
        self._caller = outer
        return results

    def _runner(self, closed):
        return lambda *args: self._run(closed, *args)

    def _scan(self, params, args):
        if "num_consts" in params:
            fixed, carried = params["num_consts"], params["num_carry"]
        else:  # from jax 0.11
            fixed, carried = (len(each) for each in params["ft_in"].unpack()[:2])

        def step(carry, row):
            results = self._run(params["jaxpr"], *args[:fixed], *carry, *row)
            return results[:carried], results[carried:]

        options = {name: params[name] for name in ("length", "reverse", "unroll")}
        carry, rows = lax.scan(step, list(args[fixed : fixed + carried]), args[fixed + carried :], **options)
        return [*carry, *rows]

    def _while(self, params, args):
        test_end = params["cond_nconsts"]
        body_end = test_end + params["body_nconsts"]

        def test(carry):
            return self._run(params["cond_jaxpr"], *args[:test_end], *carry)[0]

        def turn(carry):
            results = self._run(params["body_jaxpr"], *args[test_end:body_end], *carry)
            if not params["cond_jaxpr"].out_avals[0].ndim:
                return results
            # A vmapped loop keeps the carry of the slots that are done.
            going = test(carry)
            return [
                lax.select(lax.broadcast_in_dim(going, new.shape, range(going.ndim)), new, old)
                for new, old in zip(results, carry, strict=True)
            ]

        place = self._caller.removeprefix("games/").replace("/", ".").replace(".py:", "-")
        self._seen[place] += 1
        label = f"{LABEL}{place}_{self._seen[place]}"
        with jax.named_scope(label):
            return self.loop(label, lambda carry: jnp.any(test(carry)), turn, list(args[body_end:]))


class Counted(Labelled):
    """As it runs, it adds up how often each loop is entered and how many turns it takes."""

    def __init__(self, function):
        super().__init__(function)
        self.entries, self.turns = Counter(), Counter()

    def loop(self, label, goes_on, turn, carry):
        def note(turns):
            self.entries[label] += 1
            self.turns[label] += int(turns)

        turns, carry = lax.while_loop(
            lambda counted: goes_on(counted[1]),
            lambda counted: (counted[0] + 1, turn(counted[1])),
            (0, carry),
        )
        jax.debug.callback(note, turns)
        return carry

    def clear(self):
        jax.effects_barrier()
        self.entries.clear()
        self.turns.clear()

    @property
    def waits(self):
        """So far. A loop tests its condition once more than it turns."""
        jax.effects_barrier()
        return self.entries.total() + self.turns.total()

    @property
    def mean_turns(self):
        jax.effects_barrier()
        return {label: self.turns[label] / entries for label, entries in self.entries.items()}
