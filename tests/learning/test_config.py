import re

import pytest

import jaxmarl_envs
from jaxmarl import InputError
from jaxmarl.algorithms import Fresh
from jaxmarl.cli.overrides import parse_overrides
from jaxmarl.cli.pymarl import translate
from jaxmarl.config.run_config import resolve


def config(command):
    return resolve(parse_overrides(command.split()))


def test_the_defaults_are_the_papers():
    run = config("map=2s3z algo=qmix")
    assert (run.t_max, run.test_interval, run.test_nepisode, run.seeds, run.seed) == (
        2_050_000,
        10_000,
        32,
        1,
        0,
    )
    algo = run.algo
    assert (algo.lr, algo.optimizer, algo.batch_size, algo.buffer_size, algo.td_lambda) == (
        5e-4,
        "rmsprop",
        32,
        5000,
        0,
    )
    assert [float(algo.epsilon(t)) for t in (0, 25_000, 10**6)] == pytest.approx([1, 0.525, 0.05])
    assert config("algo=coma").env_args == {"state_last_action": False}


def test_values_are_typed_and_the_user_outranks_the_preset():
    run = config(
        "t_max=2e6 preset=pymarl2 map=6h_vs_8z algo.lr=3e-4 batch_size=64"
        " env_args.reward_sparse=true out=a,é(1)"
    )
    assert (run.t_max, type(run.t_max), run.out, run.env_args) == (
        2_000_000,
        int,
        "a,é(1)",
        {"reward_sparse": True},
    )
    assert (run.algo.lr, run.algo.batch_size, run.algo.td_lambda, run.algo.updates_per_episode) == (
        3e-4,
        64,
        0.3,
        1 / 8,
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("algo=qmx", "unknown algo 'qmx'; nearest: qmix"),
        ("map=2s3", "unknown map '2s3'; nearest: 2s3z"),
        ("map=mmm2", "nearest: MMM2"),
        ("map=none.yaml", "scenario none.yaml: [Errno 2]"),
        ("preset=fats", "nearest: fast"),
        ("tmax=5", "unknown key 'tmax'; nearest: t_max"),
        ("algo.gama=0.9", "nearest: algo.gamma"),
        ("env_args.reward_spars=true", "nearest: env_args.reward_sparse"),
        ("env_args.reward_sparse=maybe", "must be true or false"),
        ("algo=vdn hypernet_embed=8", "not a setting of vdn; it belongs to qmix"),
        ("t_max=1.5", "t_max must be a whole number"),
        ("t_max=1e12", "t_max must be from 0"),
        ("seeds=0", "seeds must be from 1"),
        ("seeds=1,2", "has several values"),
        ("seeds", "not of the form key=value"),
        ("lr=nan", "algo.lr must be a number"),
        ("gamma=1.1", "algo.gamma must be from 0 to 1"),
        ("optimizer=adma", "nearest: adam"),
        ("buffer_size=8", "algo.batch_size (32) exceeds algo.buffer_size (8)"),
        ("algo=coma batch_size_run=16", "must be a multiple of algo.batch_size_run"),
        ("algo=coma preset=fast", "is for Q-learners"),
        ("algo=heuristic map=matrix", "needs a SMAC map"),
        ("algo=heuristic env_args.heuristic_ai=false", "with heuristic_ai left on"),
        ("algo=random env_args.heuristic_ai=true", "use algo=heuristic"),
        ("mixer=jaxmarl.networks.mixers.VDN hypernet_embed=8", "sizes the built-in mixer"),
        ("algo.mixer=no.such.Mixer", "cannot be loaded: No module named 'no'"),
        ("algo.mixer=os.getcwd", "must be a Flax module"),
        ("evaluate=true", "need a checkpoint_path"),
    ],
)
def test_a_mistake_is_named(command, message):
    with pytest.raises(InputError, match=re.escape(message)):
        config(command).make_env()


def test_pymarls_command_line():
    words = [
        "with",
        "env_args.map_name=2s3z",
        "t_max=50000",
        "double_q=False",
        "use_cuda=False",
        "backend=sim",
    ]
    command = translate("qmix_beta", "sc2", words)
    run = resolve(command.settings)
    assert (run.map, run.t_max, run.algo.double_q, run.algo.hypernet_layers) == ("2s3z", 50_000, False, 1)
    assert (run.algo.batch_size_run, run.algo.updates_per_episode) == (8, 1 / 8)
    assert [note.split()[0] for note in command.notes] == ["use_cuda", "updates_per_episode=1/8,"]
    assert resolve(translate("qmix", "sc2", ["with", "mixer=vdn", "backend=sim"]).settings).algo_name == "vdn"


def test_pymarls_command_line_means_the_real_game_and_drops_no_key():
    assert translate("qmix", "sc2", ["with", "t_max=5"]).settings["backend"] == "sc2"
    with pytest.raises(InputError, match="unknown key 'frobnicate'"):
        resolve(translate("qmix", "sc2", ["with", "backend=sim", "frobnicate=1"]).settings)


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("qmix", "agent=rnn mac=basic_mac learner=q_learner critic_lr=1e-3", {"algo_name": "qmix"}),
        ("qtran", "mixer=qtran_base", {"algo_name": "qtran"}),
        ("qmix_beta", "mixer=None", {"algo_name": "iql", "updates_per_episode": 1 / 8}),
        ("qmix", "algo.batch_size_run=4", {"updates_per_episode": 1 / 4}),
        ("coma", "buffer_size=4 batch_size=4 batch_size_run=4", {"feed": Fresh(4)}),
        ("qmix", "checkpoint_path=models save_replay=True", {"evaluate": True}),
    ],
)
def test_pymarls_keys_keep_their_meaning(name, words, expected):
    run = resolve(translate(name, "sc2", ["with", "backend=sim", *words.split()]).settings)
    assert {key: getattr(run if hasattr(run, key) else run.algo, key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "word"), [("coma", "batch_size_run=4"), ("coma", "buffer_size=64"), ("qmix", "mac=other")]
)
def test_what_pymarl_would_do_differently_is_refused(name, word):
    with pytest.raises(InputError, match=word.partition("=")[0]):
        translate(name, "sc2", ["with", word])


def test_null_is_no_value():
    assert config("out=null name=null").out is None


def test_an_environment_object_is_the_same_experiment_as_its_name():
    env = jaxmarl_envs.make("6h_vs_8z")
    assert resolve({"map": env, "preset": "pymarl2"}).algo.td_lambda == 0.3
    with pytest.raises(InputError, match="state_last_action=False"):
        resolve({"map": env, "algo": "coma"})
