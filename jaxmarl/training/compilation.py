"""Compiles programs in the background, and keeps them for later runs in the same process.

A program is kept under a description of what it computes. Python objects would not do for that, since a
notebook may redefine a class, or change a global variable that a mixer reads. So each description holds the
hash of a small trace, which contains the effect of all such code and takes little time to make.
"""

import collections
import concurrent.futures
import contextlib
import gc
import hashlib
import re
import threading
import uuid
from collections.abc import Callable, Hashable, Iterator

import jax
from jax.stages import Compiled, Lowered

from jaxmarl.acting.actor import ActingState
from jaxmarl.acting.rivals import Rivalry
from jaxmarl.data.trees import PyTree, with_axes
from jaxmarl_common.loaded_code import loaded_code
from jaxmarl_envs.contract import Environment
from jaxmarl_envs.identity import whole_description

_MOST_KEPT = 32
_kept = collections.OrderedDict[Hashable, concurrent.futures.Future[Compiled]]()
_THE_LOOP = ("jaxmarl.data", "jaxmarl.kernels", "jaxmarl.networks", "jaxmarl.acting", "jaxmarl.training.loop")
_lock = threading.Lock()
_NOT_IN_THE_TEXT = re.compile(r"custom_call @\w*callback|jax\.const")  # Python callbacks, hoisted constants


@contextlib.contextmanager
def without_gc() -> Iterator[None]:
    """Tracing makes many objects that stay alive, and looking for garbage takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def fingerprint(lowered: Lowered) -> str:
    """Equal only for programs that compute the same."""
    text = lowered.as_text()
    return uuid.uuid4().hex if _NOT_IN_THE_TEXT.search(text) else hashlib.sha256(text.encode()).hexdigest()


def env_fingerprint(env: Environment) -> Hashable:
    """The simulator takes seconds to trace, but its scenario, flags and code describe it fully."""
    key, actions = jax.ShapeDtypeStruct((2,), "uint32"), jax.ShapeDtypeStruct((env.spec.n_agents,), "int32")
    if description := whole_description(env):
        return description
    if isinstance(env, Rivalry):  # the rivals' weights are left out, and the learner's own acting is known
        rivals = Rivalry(env.scripted, env.rivals, True) if env.self_play and env.rivals else env
        acting = with_axes([ActingState({}, {"agent": weights}) for weights in env.weights])
        code = acting and fingerprint(
            jax.jit(rivals.rivals_act).lower(acting, jax.eval_shape(rivals.reset, key)[0])
        )
        return env_fingerprint(env.scripted), env.chances, bool(env.self_play), code or None

    def one_step(key: jax.Array, actions: jax.Array) -> PyTree:
        # Without `jit`, the Python values that `reset` returns would vanish from the trace.
        state, first = jax.jit(lambda key: env.reset(key))(key)
        return first, env.observe(first.snapshot), env.step(state, actions)

    lowered = jax.jit(one_step, keep_unused=True).lower(key, actions)
    return fingerprint(lowered), lowered.out_tree, env.spec


def compiled(description: Hashable, lower: Callable[[], Lowered]) -> concurrent.futures.Future[Compiled]:
    """The program of that description. If it is new, it is traced now and compiled in another thread."""
    description = description, repr(jax.config.values), loaded_code(*_THE_LOOP)
    with _lock:
        future = _kept.get(description)
        if future is None or (future.done() and future.exception()):
            future = _kept[description] = concurrent.futures.ThreadPoolExecutor(1).submit(lower().compile)
        _kept.move_to_end(description)
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return future
