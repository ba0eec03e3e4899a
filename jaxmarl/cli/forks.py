"""The configurations and keys of PyMARL, pymarl2 and EPyMARL, as settings of ours."""

from typing import Any

from jaxmarl.algorithms import ALGORITHMS
from jaxmarl_envs.smac.races import RACES

Settings = dict[str, Any]

_PARALLEL = {"batch_size_run": 8}
_EPYMARL_Q = {"optimizer": "adam", "standardise_rewards": True, "obs_last_action": False, "use_rnn": False}
_EPYMARL_Q |= {"target_update_interval_or_tau": 200}
_NOT_SHARED: Settings = {"share_weights": False, "obs_agent_id": False}
_EPYMARL_PPO_NS: Settings = _NOT_SHARED | {"share_critic": False, "use_rnn": False, "rnn_hidden_dim": 64}
_EPYMARL_PPO_NS |= {"entropy_coef": 0.01, "target_update_interval_or_tau": 200}
_SAMPLE_EFFICIENT = {"td_lambda": 0.5, "batch_size_run": 4, "buffer_size": 2500, "batch_size": 64}

CONFIGS: dict[str, Settings] = {
    **{name: {"algo": name} for name in ALGORITHMS},
    "iql_beta": {"algo": "iql", **_PARALLEL},
    "vdn_beta": {"algo": "vdn", **_PARALLEL},
    "qmix_beta": {"algo": "qmix", "hypernet_layers": 1, **_PARALLEL},
    **{f"{name}_ns": {"algo": name, **_EPYMARL_Q, **_NOT_SHARED} for name in ("iql", "vdn", "qmix")},
    **{f"{name}_ns": {"algo": name, **_EPYMARL_PPO_NS} for name in ("ippo", "mappo")},
    "qmix_high_sample_efficiency": {"algo": "qmix", "preset": "pymarl2", **_SAMPLE_EFFICIENT},
}

_EPYMARL_TESTS = {"test_interval": 50_000, "test_nepisode": 100}
ENV_CONFIGS: dict[str, Settings] = {
    "sc2": {"backend": "sc2"},
    "sc2_beta": {"backend": "sc2", "t_max": 10_050_000, "test_interval": 20_000, "test_nepisode": 24},
    "sc2v2": {"backend": "sc2", **_EPYMARL_TESTS},
    **{f"sc2_gen_{race}": {"backend": "sc2", "map": f"10gen_{race}", "t_max": 10_050_000} for race in RACES},
    "gymma": {"pool.episode_limit": 100, **_EPYMARL_TESTS},
}

# The forks have other settings than PyMARL under these names. An `--env-config` that only one of them has
# says whose are meant.
_EPYMARL_IQL = {"use_rnn": True, "lr": 3e-4, "rnn_hidden_dim": 128, "epsilon_anneal_time": 200_000}
_EPYMARL = "EPyMARL", {"iql": _EPYMARL_Q | _EPYMARL_IQL, "vdn": _EPYMARL_Q, "qmix": _EPYMARL_Q}
_PYMARL2 = "pymarl2", {name: {"preset": "pymarl2"} for name in ("vdn", "qmix", "qplex", "ow_qmix", "cw_qmix")}
FORK_OF_ENV_CONFIG: dict[str, tuple[str, dict[str, Any]]] = {"gymma": _EPYMARL, "sc2v2": _EPYMARL}
FORK_OF_ENV_CONFIG |= {f"sc2_gen_{race}": _PYMARL2 for race in RACES}

NEAREST_CONFIGS = {
    name: nearest
    for nearest, names in {
        "--config=ippo": "ia2c",
        "--config=ippo_ns": "ia2c_ns",
        "--config=mappo": "maa2c maddpg ppo vmix",
        "--config=mappo_ns": "maa2c_ns maddpg_ns pac_ns pac_dcg_ns",
        "--config=coma": "dop lica riit riit_online facmaddpg",
        "--config=coma with share_weights=False, which is PyMARL's COMA": "coma_ns",
        "--config=qmix with mixer=examples.qatten.Qatten": "qatten qmix_att",
        "--config=qmix with preset=pymarl2 rnn_hidden_dim=256": "qmix_large",
    }.items()
    for name in names.split()
}

NO_EFFECT = {
    "statistics are logged at each test": "log_interval runner_log_interval learner_log_interval",
    "JAX chooses the device, and the replay lives on it": "use_cuda buffer_cpu_only thread_num",
    "batch_size_run alone decides how many games run at once": "runner",
    "PyMARL's files are written when the run ends": "save_model_interval",
    "it has none in PyMARL either": "label repeat_id env_args.seed critic_q_fn critic_baseline_fn"
    " critic_train_mode critic_train_reps q_nstep test_greedy hypergroup",
    "only StarCraft2Env logs its steps": "env_args.debug",
    "it belongs to use_orthogonal": "gain",
    "W&B's own environment variables, such as WANDB_MODE, set that": "wandb_team wandb_mode wandb_save_model",
}

# Features of the forks that only exist switched off here: the one value, and the nearest thing to another.
ONLY_VALUES: dict[str, tuple[Any, str]] = {
    "standardise_returns": (False, "standardise_rewards=True"),
    "common_reward": (True, "the sum of the agents' rewards"),
    "reward_scalarisation": ("sum", "the sum of the agents' rewards"),
    "evaluation_epsilon": (0, "a learner of your own that overrides exploit"),
    "obs_individual_obs": (False, "env_args.obs_instead_of_state=True"),
    "add_value_last_step": (True, "epymarl_returns=True"),
    "use_orthogonal": (False, "an agent of your own"),
    "q_lambda": (False, "td_lambda"),
    "return_priority": (False, "use_per=True"),
    "render": (False, "save_replay=True"),
    "run": ("default", "use_per=True for pymarl2's per_run"),
    "env_args.pretrained_wrapper": (None, "an environment of your own, by its import path"),
}

# Keys that name their classes. Each algorithm has one of each here, under any of these names.
_Q_PARTS = {"action_selector": ("epsilon_greedy",), "agent_output_type": ("q",)}
_PPO_PARTS = {"learner": ("ppo_learner",), "action_selector": ("soft_policies",)}
_PPO_PARTS |= {"agent_output_type": ("pi_logits",)}
PARTS: dict[str, dict[str, tuple[Any, ...]]] = {
    **{name: {**_Q_PARTS, "learner": ("q_learner", "nq_learner")} for name in ("iql", "vdn", "qmix")},
    "qtran": {**_Q_PARTS, "learner": ("qtran_learner",)},
    "qplex": {**_Q_PARTS, "learner": ("dmaq_qatten_learner",)},
    "ow_qmix": {**_Q_PARTS, "learner": ("max_q_learner",), "hysteretic_qmix": (True,)},
    "cw_qmix": {**_Q_PARTS, "learner": ("max_q_learner",), "hysteretic_qmix": (False,)},
    "coma": {
        "learner": ("coma_learner",),
        "action_selector": ("multinomial",),
        "agent_output_type": ("pi_logits",),
    },
    "ippo": {**_PPO_PARTS, "critic_type": ("ac_critic", "ac_critic_ns"), "mask_before_softmax": (True,)},
    "mappo": {**_PPO_PARTS, "critic_type": ("cv_critic", "cv_critic_ns"), "mask_before_softmax": (True,)},
}
COMMON_PARTS: dict[str, tuple[Any, ...]] = {
    "mac": ("basic_mac", "n_mac", "non_shared_mac"),
    "env": ("sc2", "sc2v2", "sc2wrapped", "gymma"),
}
# Some of those names do change a setting.
PART_SETTINGS: dict[tuple[str, Any], Settings] = {
    ("learner", "nq_learner"): {"td_loss_scale": 0.5},
    ("mac", "non_shared_mac"): {"share_weights": False},
    **{("critic_type", f"{name}_critic_ns"): {"share_critic": False} for name in ("ac", "cv")},
    **{("critic_type", f"{name}_critic"): {"share_critic": True} for name in ("ac", "cv")},
}
