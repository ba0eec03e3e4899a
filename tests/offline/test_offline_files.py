"""Datasets are read whole and as they are, or refused."""

import h5py
import jax
import numpy as np
import pytest

import jaxmarl
import jaxmarl_envs
from jaxmarl import InputError
from jaxmarl.storage.datasets import dataset_digest, load_dataset
from tests.offline.recorded import of_sizes, write_hdf5, write_vault

ENV = jaxmarl_envs.make("3m")


@pytest.fixture
def arrays():
    return of_sizes(3, 9, 30, 48)


def assert_holds(dataset, arrays, has_last_view):
    episodes, views = dataset
    assert episodes.length.tolist() == [2, 4, 3] and episodes.terminated.all()
    np.testing.assert_array_equal(episodes.reward[:, :6], arrays["reward"][..., 0])
    for index, length in enumerate(episodes.length):
        places = episodes.snapshot[index, : length + has_last_view]
        for name in ("obs", "state", "avail_actions"):
            np.testing.assert_array_equal(getattr(views, name)[places], arrays[name][index, : len(places)])
        np.testing.assert_array_equal(
            episodes.actions[index, :length], arrays["actions"][index, :length, :, 0]
        )
        assert views.is_first[places, 0].tolist() == [True] + [False] * (len(places) - 1)
        assert not views.obs[episodes.snapshot[index, len(places) :]].any()


def test_arrays_a_file_and_a_folder_of_parts_are_one_dataset(arrays, tmp_path):
    for name, own in (("a/part_0.h5", slice(2)), ("b/part_0.h5", slice(2, 3))):
        write_hdf5(tmp_path / "parts" / name, {key: x[own] for key, x in arrays.items()})
    (tmp_path / "parts" / "._part_0.h5").write_text("what macOS leaves in an archive")
    file = jaxmarl.save_dataset(arrays, tmp_path / "all é.h5")
    datasets = [load_dataset(source, ENV) for source in (arrays, str(file), str(tmp_path / "parts"))]
    assert_holds(datasets[0], arrays, has_last_view=True)
    assert len(set(map(dataset_digest, datasets))) == 1
    arrays["reward"][1, 3] += 1
    assert dataset_digest(load_dataset(arrays, ENV)) != dataset_digest(datasets[0])


def test_a_saved_file_has_pymarls_fields_and_overwrites_nothing(arrays, tmp_path):
    path = jaxmarl.save_dataset(arrays | {"q": arrays["obs"]}, tmp_path / "medium.h5")
    with h5py.File(path) as file:
        assert set(file) == {*arrays, "actions_onehot"}
        onehot = file["actions_onehot"][...]
    assert (onehot.argmax(-1) == arrays["actions"][..., 0]).all() and (
        onehot.sum(-1) == arrays["filled"]
    ).all()
    with pytest.raises(InputError, match="exists already"):
        jaxmarl.save_dataset(arrays, path)


def test_a_vault_keeps_each_episodes_last_reward(arrays, tmp_path):
    vault = write_vault(tmp_path / "3m #1.vlt" / "Good", arrays, time_outs=[1])
    assert_holds(load_dataset(str(vault), ENV), arrays, has_last_view=False)
    with pytest.raises(InputError, match=r"choose from: .*Good"):
        load_dataset(str(vault.parent), ENV)


def test_a_conversion_of_a_vault_keeps_them_too(arrays):
    converted = arrays | {
        "filled": (arrays["reward"] > 0) * 1,
        "corrected_terminated": np.roll(arrays["terminated"], -1, 1),
    }
    assert_holds(load_dataset(converted, ENV), arrays, has_last_view=False)


def test_an_episode_that_was_cut_short_is_not_terminated(arrays):
    arrays["terminated"][1] = 0
    episodes = load_dataset(arrays, ENV).episodes
    assert (episodes.length.tolist(), episodes.terminated.tolist()) == ([2, 4, 3], [True, False, True])


@pytest.mark.parametrize(
    ("map", "sizes", "advice"),
    [
        ("3m", (3, 9, 30, 21), "fit with env_args.state_last_action=false$"),
        ("5m_vs_6m", (5, 12, 124, 780), "fit with env_args.obs_mappo=true env_args.use_state_agent=true"),
        ("3m", (5, 11, 80, 120), "may be from 2s3z"),
        ("3m", (5, 11, 50, 90), "may be from 5m$"),
    ],
    ids=["icq", "omiga", "other map", "other army"],
)
def test_other_sizes_are_refused_with_what_would_fit(map, sizes, advice):
    with pytest.raises(InputError, match=advice):
        load_dataset(of_sizes(*sizes), jaxmarl_envs.make(map))


def test_omigas_features_lose_the_index_that_the_learner_appends():
    env = jaxmarl_envs.make("5m_vs_6m", obs_mappo=True, use_state_agent=True)
    arrays = of_sizes(5, 12, 124, 780)
    with pytest.raises(InputError, match="lacks the agents' indices"):
        load_dataset(arrays, env)
    rows = arrays["state"].reshape(3, 6, 5, 156)
    arrays["obs"][..., -5:] = rows[..., -5:] = np.eye(5)
    views = load_dataset(arrays, env).views
    np.testing.assert_array_equal(views.obs[:3], arrays["obs"][0, :3, :, :-5])
    np.testing.assert_array_equal(views.state[:3], rows[0, :3, :, :-5].reshape(3, -1))


@pytest.mark.parametrize(
    ("field", "place", "value", "cause"),
    [
        ("obs", (1, 2, 0, 0), np.nan, "its obs holds something other than finite"),
        ("reward", (0, 0), np.inf, "its reward holds"),
        ("actions", (2, 1, 0), 9, "step 1 of episode 2 has an action that is not available"),
        ("avail_actions", (1, 3), 0, "step 3 of episode 1"),
        ("filled", (1, 1), 0, "contradict each other in episode 1"),
        ("terminated", (2, 0), 1, "contradict each other in episode 2"),
        ("filled", ..., 0, "holds no episode"),
    ],
)
def test_impossible_content_is_refused(arrays, field, place, value, cause):
    arrays[field][place] = value
    with pytest.raises(InputError, match=cause):
        load_dataset(arrays, ENV)


def test_episodes_beyond_the_time_limit_are_refused():
    with pytest.raises(InputError, match="an episode of 61 steps"):
        load_dataset(of_sizes(3, 9, 30, 48, [61], 62), ENV)


def test_damaged_files_are_refused(arrays, tmp_path):
    content = write_hdf5(file := tmp_path / "3m.h5", arrays).read_bytes()
    with h5py.File(file) as opened:
        start = opened["obs"].id.get_chunk_info(0).byte_offset + 20
    for damaged in (
        b"",
        b"<html>",
        content[: len(content) // 2],
        content[:start] + bytes(50) + content[start + 50 :],
    ):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match=r"3m\.h5 is damaged or cut short"):
            load_dataset(str(file), ENV)
    vault = write_vault(tmp_path / "Good", arrays)
    max((vault / "d").iterdir(), key=lambda path: path.stat().st_size).unlink()
    with pytest.raises(InputError, match="Good is damaged or cut short"):
        load_dataset(str(vault), ENV)
    del arrays["state"]
    with pytest.raises(InputError, match="has no array state"):
        load_dataset(str(write_hdf5(file, arrays)), ENV)


def test_one_that_is_too_large_is_refused_before_it_is_read(arrays, tmp_path, monkeypatch):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, (10**10, *array.shape[1:]), array.dtype, chunks=True)
    with pytest.raises(InputError, match=r"needs at least .* GB of memory"):
        load_dataset(str(tmp_path / "huge.h5"), ENV)
    monkeypatch.setattr("jaxmarl.training.memory._free_on_the_host", lambda: 5000)
    with pytest.raises(InputError, match="of memory"):
        load_dataset(arrays, ENV)


def test_every_device_reads_the_one_copy(arrays):
    from jaxmarl.data.seeds import SeedMesh

    dataset = load_dataset(arrays, ENV)
    for own, shared in zip(*map(jax.tree.leaves, (dataset, SeedMesh(2).share(dataset))), strict=True):
        assert [shard.data.unsafe_buffer_pointer() for shard in shared.addressable_shards] == [
            own.ctypes.data
        ] * 2
