"""Names the settings with which saved weights would fit, from their shapes in PyTorch's layout."""

import itertools
from collections.abc import Iterator, Mapping

from jaxmarl.algorithms import Algorithm
from jaxmarl_envs.contract import EnvSpec

Shapes = Mapping[str, tuple[int, ...]]
Changes = Iterator[tuple[str, object]]


def advice(algo: Algorithm, spec: EnvSpec, saved: Mapping[str, Shapes], wanted: Mapping[str, Shapes]) -> str:
    """What to change, or nothing if that cannot be told. Both mappings are by network."""
    found = dict[str, object]()
    if getattr(algo, "network", None) == "yu" or algo.controller_module is not None:
        return ""
    if algo.agent is None and {"fc1.weight", "fc2.weight"} <= saved.get("agent", {}).keys():
        if problem := _other_map(spec, saved["agent"]):
            return problem
        found |= _of_the_agent(spec, algo, saved["agent"])
    if "hyper_b_1.weight" in saved.get("mixer", {}) and "hyper_b_1.weight" in wanted.get("mixer", {}):
        found |= _of_qmix(saved["mixer"])
    for network, layer in (("mixer", "hyper_b_1.weight"), ("critic", "fc1.weight")):
        if layer in saved.get(network, {}) and layer in wanted[network]:
            theirs, ours = saved[network][layer], wanted[network][layer]
            ids = spec.n_agents * (len(theirs) - len(ours))  # a critic for each agent has no need of them
            found |= {"share_critic": len(theirs) == 2} if ids else {}
            if abs(extra := theirs[-1] + ids - ours[-1]) == spec.n_agents * spec.n_actions:
                found["env_args.state_last_action"] = extra > 0
    changes = [f"{key}={str(x).lower()}" for key, x in found.items() if getattr(algo, key, None) != x]
    return f"it needs {' '.join(changes)}" if changes else ""


def _inputs(spec: EnvSpec, agent: Shapes) -> list[tuple[bool, ...]]:
    """The values of `obs_last_action` and `obs_agent_id` that give the agent its number of inputs."""
    return [
        (last_action, agent_id)
        for last_action, agent_id in itertools.product((False, True), repeat=2)
        if spec.obs_size + last_action * spec.n_actions + agent_id * spec.n_agents == agent["fc1.weight"][-1]
    ]


def _other_map(spec: EnvSpec, agent: Shapes) -> str:
    inputs, actions = agent["fc1.weight"][-1], agent["fc2.weight"][-2]
    if actions != spec.n_actions:
        return f"it was trained on another map, with {actions} actions where this one has {spec.n_actions}"
    if not _inputs(spec, agent):
        return (
            f"it was trained on another map or with other env_args: its agent has {inputs} inputs,"
            f" and the observation here has {spec.obs_size} features"
        )
    return ""


def _of_the_agent(spec: EnvSpec, algo: Algorithm, agent: Shapes) -> Changes:
    yield "use_rnn", "rnn.weight_ih" in agent
    yield "use_layer_norm", "layer_norm.weight" in agent
    yield "share_weights", len(agent["fc1.weight"]) == 2
    yield "rnn_hidden_dim", agent["fc1.weight"][-2]
    if (algo.obs_last_action, algo.obs_agent_id) not in (fitting := _inputs(spec, agent)):
        yield from zip(("obs_last_action", "obs_agent_id"), fitting[0], strict=True)


def _of_qmix(mixer: Shapes) -> Changes:
    yield "mixing_embed_dim", mixer["hyper_b_1.weight"][0]
    yield "hypernet_layers", 1 + ("hyper_w_1.0.weight" in mixer)
    if "hyper_w_1.0.weight" in mixer:
        yield "hypernet_embed", mixer["hyper_w_1.0.weight"][0]
