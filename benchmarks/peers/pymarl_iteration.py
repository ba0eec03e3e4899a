"""One process of the PyTorch peer: pymarlzooplus's own controller, replay and learners, on one core.

The environment is free: every step shows the same arrays. The package's COMA is EPyMARL's, so PyMARL's
critic (128 wide, with an optimiser step for each time step) is put back here.
"""

import collections
import functools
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
OWN_SETTINGS: dict[str, dict[str, Any]] = {
    "qmix": {},
    "qtran": {
        "mixer": "qtran_base", "qtran_arch": "qtran_paper", "network_size": "small", "mixing_embed_dim": 64,
        "rnn_hidden_dim": 64, "opt_loss": 1, "nopt_min_loss": 0.1, "optim_alpha": 0.99, "optim_eps": 1e-5,
        "target_update_interval": 200,
    },
    "coma": {
        "agent_output_type": "pi_logits", "action_selector": "soft_policies", "mask_before_softmax": True,
        "critic_type": "coma_critic", "obs_individual_obs": True, "cnn_features_dim": None,
        "entropy_coef": 0,
    },
}  # fmt: skip
LEARNERS = {"qmix": ("q", "QLearner"), "qtran": ("qtran", "QLearner"), "coma": ("coma", "COMALearner")}


def peer(module: str) -> Any:
    """Imports a module without its packages' `__init__`s, which need dozens of unrelated environments."""
    if "pymarlzooplus" not in sys.modules:
        spec = importlib.util.find_spec("pymarlzooplus")
        assert spec and spec.origin
        for package in ("", ".learners", ".controllers", ".modules.agents", ".modules.critics"):
            stub = sys.modules[f"pymarlzooplus{package}"] = types.ModuleType(f"pymarlzooplus{package}")
            stub.__path__ = [str(Path(spec.origin).parent.joinpath(*package.split(".")))]
        registry = {"rnn": peer("modules.agents.rnn_agent").RNNAgent}
        vars(sys.modules["pymarlzooplus.modules.agents"])["REGISTRY"] = registry
        encoder = "pymarlzooplus.utils.trainable_image_encoder"  # for pixels, which SMAC lacks
        sys.modules[encoder] = types.SimpleNamespace(TrainableImageEncoder=None)  # type: ignore[assignment]
        registry = {"coma_critic": wide_critic}
        vars(sys.modules["pymarlzooplus.modules.critics"])["REGISTRY"] = registry
    return importlib.import_module(f"pymarlzooplus.{module}")


def wide_critic(scheme: Any, args: Any) -> Any:
    return peer("modules.critics.coma").COMACritic(
        scheme, types.SimpleNamespace(**vars(args) | {"hidden_dim": 128})
    )


def train_critic_by_steps(learner: Any, batch: Any, reward: Any, ended: Any, actions: Any, *rest: Any) -> Any:
    mask, q = rest[1], []
    with torch.no_grad():
        values = learner.target_critic(batch).gather(3, actions).squeeze(3)
    returns = values[:, -1]
    for t in reversed(range(reward.shape[1])):
        ahead = 0.2 * values[:, t + 1] + 0.8 * returns
        returns = mask[:, t] * (reward[:, t] + 0.99 * (1 - ended[:, t]) * ahead)
        q_t = learner.critic(batch, t)[:, 0]
        error = (q_t.gather(2, actions[:, t]).squeeze(2) - returns) * mask[:, t]
        learner.critic_optimiser.zero_grad()
        ((error**2).sum() / mask[:, t].sum()).backward()
        torch.nn.utils.clip_grad_norm_(learner.critic_params, 10)
        learner.critic_optimiser.step()
        q.append(q_t.detach())
    return torch.stack(q[::-1], 1), collections.defaultdict(lambda: [0])


class Trainer:
    def __init__(self, sizes: dict[str, Any]) -> None:
        n, a = sizes["n_agents"], sizes["n_actions"]
        algo, self.games, self.batch_size = sizes["algo"], sizes["games"], sizes["batch_size"]
        capacity = self.batch_size * (1 if algo == "coma" else 2)  # sampling costs no less from a larger one
        args = types.SimpleNamespace(
            **SETTINGS | OWN_SETTINGS[algo], n_agents=n, n_actions=a, state_shape=sizes["state_size"]
        )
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
        self.new_episode = lambda: buffers.EpisodeBatch(
            scheme, groups, self.games, slots, preprocess=preprocess
        )
        self.buffer = buffers.ReplayBuffer(scheme, groups, args, capacity, slots, preprocess=preprocess)
        self.mac = peer("controllers.basic_controller").BasicMAC(self.buffer.scheme, groups, args)
        logger = types.SimpleNamespace(log_stat=lambda *_: None)
        module, name = LEARNERS[algo]
        self.learner = getattr(peer(f"learners.{module}_learner"), name)(
            self.mac, self.buffer.scheme, logger, args
        )
        for optimiser in ("optimiser", "agent_optimiser", "critic_optimiser"):
            if hasattr(self.learner, optimiser):
                weights = getattr(self.learner, optimiser).param_groups[0]["params"]
                setattr(self.learner, optimiser, torch.optim.RMSprop(weights, args.lr, alpha=0.99, eps=1e-5))
        if algo == "coma":
            self.learner._train_critic = functools.partial(train_critic_by_steps, self.learner)
        self.view = {
            "state": torch.rand(self.games, sizes["state_size"]),
            "obs": torch.rand(self.games, n, sizes["obs_size"]),
            "avail_actions": torch.ones(self.games, n, a, dtype=torch.int),
        }
        self.lengths, self.t_env, self.episode = sizes["lengths"], 0, 0

    def iterate(self) -> None:
        episode, lengths = self.new_episode(), random.choices(self.lengths, k=self.games)
        self.mac.init_hidden(self.games)
        for t in range(max(lengths) + 1):
            episode.update(self.view, ts=t)
            with torch.no_grad():
                actions = self.mac.select_actions(episode, t, self.t_env)[0]
            ends = [(t == length - 1,) for length in lengths]
            episode.update({"actions": actions, "reward": [(0.1,)] * self.games, "terminated": ends}, ts=t)
        self.buffer.insert_episode_batch(episode)
        if self.buffer.can_sample(self.batch_size):
            batch = self.buffer.sample(self.batch_size)
            self.learner.train(batch[:, : batch.max_t_filled()], self.t_env, self.episode)
        self.t_env, self.episode = self.t_env + sum(lengths), self.episode + self.games


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using a non-tuple sequence")
    setup = json.loads(sys.argv[1])
    trainer = Trainer(setup)
    while trainer.episode < trainer.batch_size + 2:
        trainer.iterate()
    print("done", flush=True)
    for _ in sys.stdin:
        for _ in range(setup["iterations"]):
            trainer.iterate()
        print("done", flush=True)
