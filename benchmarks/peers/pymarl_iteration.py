"""One process of the PyTorch peer: pymarlzooplus's own controller, replay and Q-learner, on one core.

It runs in the peer's environment, driven by `benchmarks/iteration.py`. The first line of input is JSON:
sizes, and the episode lengths to draw from. Each later line is a number of iterations to run.
The environment is free: every step shows the same arrays.
"""

import importlib
import importlib.util
import json
import random
import sys
import types
import warnings
from pathlib import Path
from typing import Any

import torch

SETTINGS = {
    "name": "qmix", "agent": "rnn", "use_rnn": True, "hidden_dim": 64, "agent_output_type": "q",
    "obs_agent_id": True, "obs_last_action": True, "action_selector": "epsilon_greedy",
    "action_selector_strategy": None, "epsilon_start": 1.0, "epsilon_finish": 0.05,
    "epsilon_anneal_time": 50_000, "mixer": "qmix", "mixing_embed_dim": 32, "hypernet_layers": 2,
    "hypernet_embed": 64, "double_q": True, "gamma": 0.99, "lr": 5e-4, "grad_norm_clip": 10,
    "target_update_interval_or_tau": 200, "standardise_returns": False, "standardise_rewards": False,
    "prioritized_buffer": False, "use_cuda": False, "learner_log_interval": 10_000,
}  # fmt: skip
BATCH_SIZE = 32
BUFFER_SIZE = 500  # sampling costs the same from a larger one


def peer(module: str) -> Any:
    """Imports a module without its packages' `__init__`s, which need dozens of unrelated environments."""
    if "pymarlzooplus" not in sys.modules:
        spec = importlib.util.find_spec("pymarlzooplus")
        assert spec and spec.origin
        for package in ("", ".learners", ".controllers", ".modules.agents"):
            stub = sys.modules[f"pymarlzooplus{package}"] = types.ModuleType(f"pymarlzooplus{package}")
            stub.__path__ = [str(Path(spec.origin).parent.joinpath(*package.split(".")))]
        registry = {"rnn": peer("modules.agents.rnn_agent").RNNAgent}
        vars(sys.modules["pymarlzooplus.modules.agents"])["REGISTRY"] = registry
    return importlib.import_module(f"pymarlzooplus.{module}")


class Trainer:
    def __init__(self, sizes: dict[str, Any]) -> None:
        n, a = sizes["n_agents"], sizes["n_actions"]
        args = types.SimpleNamespace(**SETTINGS, n_agents=n, n_actions=a, state_shape=sizes["state_size"])
        scheme = {
            "state": {"vshape": sizes["state_size"]},
            "obs": {"vshape": sizes["obs_size"], "group": "agents"},
            "actions": {"vshape": (1,), "group": "agents", "dtype": torch.long},
            "avail_actions": {"vshape": (a,), "group": "agents", "dtype": torch.int},
            "reward": {"vshape": (1,)},
            "terminated": {"vshape": (1,), "dtype": torch.uint8},
        }
        groups, slots = {"agents": n}, sizes["episode_limit"] + 1
        preprocess = {"actions": ("actions_onehot", [peer("components.transforms").OneHot(a)])}
        buffers = peer("components.episode_buffer")
        self.new_episode = lambda: buffers.EpisodeBatch(scheme, groups, 1, slots, preprocess=preprocess)
        self.buffer = buffers.ReplayBuffer(scheme, groups, args, BUFFER_SIZE, slots, preprocess=preprocess)
        self.mac = peer("controllers.basic_controller").BasicMAC(self.buffer.scheme, groups, args)
        logger = types.SimpleNamespace(log_stat=lambda *_: None)
        self.learner = peer("learners.q_learner").QLearner(self.mac, self.buffer.scheme, logger, args)
        self.learner.optimiser = torch.optim.RMSprop(self.learner.params, args.lr, alpha=0.99, eps=1e-5)
        self.view = {
            "state": torch.rand(1, sizes["state_size"]),
            "obs": torch.rand(1, n, sizes["obs_size"]),
            "avail_actions": torch.ones(1, n, a, dtype=torch.int),
        }
        self.lengths, self.t_env, self.episode = sizes["lengths"], 0, 0

    def iterate(self) -> None:
        episode, length = self.new_episode(), random.choice(self.lengths)
        self.mac.init_hidden(1)
        for t in range(length + 1):
            episode.update(self.view, ts=t)
            with torch.no_grad():
                actions = self.mac.select_actions(episode, t, self.t_env)[0]
            episode.update({"actions": actions, "reward": [(0.1,)], "terminated": [(t == length - 1,)]}, ts=t)
        self.buffer.insert_episode_batch(episode)
        if self.buffer.can_sample(BATCH_SIZE):
            batch = self.buffer.sample(BATCH_SIZE)
            self.learner.train(batch[:, : batch.max_t_filled()], self.t_env, self.episode)
        self.t_env, self.episode = self.t_env + length, self.episode + 1


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using a non-tuple sequence")
    trainer = Trainer(json.loads(input()))
    for line in sys.stdin:
        for _ in range(int(line)):
            trainer.iterate()
        print("done", flush=True)
