# The settings of other projects, under this project's names. `forks.py` reads this table.
# A setting that is left out has our default, which is the value that the project uses too.

# In PyMARL's form, a command names a `config` and an `env_config`. If several projects have both, the first is
# meant, unless the command has `fork=`. An entry may also have:
#   note:     how it differs from the original; it is printed
#   nearest:  it is not built in, and this is the nearest thing that is
#   map_key:  the key that names the environment, and an example; `map_id` makes our name from its value
#   sizes:    of the two sides of a SMACv2 scenario
projects:
  pymarl:  # oxwhirl/pymarl c971afd
    title: PyMARL
    env_configs:
      sc2: {backend: sc2}
      sc2_beta: {backend: sc2, t_max: 10050000, test_interval: 20000, test_nepisode: 24}
    configs:
      iql: {algo: iql}
      vdn: {algo: vdn}
      qmix: {algo: qmix}
      qtran: {algo: qtran}
      coma: {algo: coma}
      iql_beta: {algo: iql, batch_size_run: 8}
      vdn_beta: {algo: vdn, batch_size_run: 8}
      qmix_beta: {algo: qmix, batch_size_run: 8, hypernet_layers: 1}

  epymarl:  # uoe-agents/epymarl cbc38c0
    title: EPyMARL
    env_configs:
      sc2:
        <<: &epymarl_tests {test_interval: 50000, test_nepisode: 100}
        backend: sc2
        env_args.state_last_action: false
      sc2_beta: {backend: sc2, t_max: 10050000, test_interval: 20000, test_nepisode: 24}
      sc2v2:
        <<: *epymarl_tests
        backend: sc2
        map_key: [env_args.map_name, protoss_5_vs_5]
        note: &blanking >-
          SMACv2's package has hidden some enemies in sight since June 2023. For that observation,
          add env_args.obs_blanking_bug=True
      gymma:
        <<: *epymarl_tests
        pool.episode_limit: 100
        pool.epymarl_endings: true
        map_key: [env_args.key, "lbforaging:Foraging-8x8-2p-3f-v3"]
      smaclite:
        <<: *epymarl_tests
        pool.episode_limit: 150
        pool.epymarl_endings: true
        map_key: [env_args.map_name, 2s3z]
        map_id: "smaclite:smaclite/{}-v0"
    configs:
      vdn: &epymarl_q
        algo: vdn
        optimizer: adam
        standardise_rewards: true
        obs_last_action: false
        use_rnn: false
        target_update_interval_or_tau: 200
      qmix: {<<: *epymarl_q, algo: qmix}
      iql: {<<: *epymarl_q, algo: iql, use_rnn: true, lr: 0.0003, rnn_hidden_dim: 128, epsilon_anneal_time: 200000}
      vdn_ns: &epymarl_q_ns {<<: *epymarl_q, share_weights: false, obs_agent_id: false}
      qmix_ns: {<<: *epymarl_q_ns, algo: qmix}
      iql_ns: {<<: *epymarl_q_ns, algo: iql}
      mappo: &epymarl_ppo
        algo: mappo
        t_max: 20050000
        test_greedy: false
        note: >-
          EPyMARL's returns bootstrap from beyond the end of an episode. To repeat that,
          add epymarl_returns=True
      ippo: {<<: *epymarl_ppo, algo: ippo}
      mappo_ns: &epymarl_ppo_ns
        <<: *epymarl_ppo
        share_weights: false
        share_critic: false
        obs_agent_id: false
        use_rnn: false
        rnn_hidden_dim: 64
        entropy_coef: 0.01
        target_update_interval_or_tau: 200
      ippo_ns: {<<: *epymarl_ppo_ns, algo: ippo}
      coma: &pymarls_coma {nearest: "--config=coma with fork=pymarl"}
      coma_ns: {nearest: "--config=coma with fork=pymarl share_weights=False"}
      ia2c: {nearest: --config=ippo}
      ia2c_ns: {nearest: --config=ippo_ns}
      maa2c: &mappo {nearest: --config=mappo}
      maddpg: *mappo
      maa2c_ns: &mappo_ns {nearest: --config=mappo_ns}
      maddpg_ns: *mappo_ns
      pac_ns: *mappo_ns
      pac_dcg_ns: *mappo_ns

  smacv2:  # benellis3/pymarl2, as Ellis et al. (2023) ran it
    title: the SMACv2 paper
    env_configs: &smacv2
      sc2_gen_protoss: &protoss {backend: sc2, t_max: 10050000, map: 10gen_protoss, sizes: [5, 5]}
      sc2_gen_terran: &terran {<<: *protoss, map: 10gen_terran}
      sc2_gen_zerg: &zerg {<<: *protoss, map: 10gen_zerg}
      sc2_gen_protoss_epo:
        <<:
          - &epo {sizes: [6, 5], env_args.prob_obs_enemy: 0.0, env_args.action_mask: false, note: *blanking}
          - *protoss
      sc2_gen_terran_epo: {<<: [*epo, *terran]}
      sc2_gen_zerg_epo: {<<: [*epo, *zerg]}
      sc2_gen_protoss_open_loop:
        <<:
          - &open_loop
            env_args.obs_starcraft: false
            env_args.obs_timestep_number: true
            note: >-
              this is the standard scenario without observations. Copies of the file from 2022 also have
              env_args.conic_fov=True env_args.use_unit_ranges=False; give your own as --env-config=FILE
          - *protoss
      sc2_gen_terran_open_loop: {<<: [*open_loop, *terran]}
      sc2_gen_zerg_open_loop: {<<: [*open_loop, *zerg]}
    configs:
      qmix: {algo: qmix, preset: pymarl2}

  pymarl2:  # hijkzzz/pymarl2 8ccac7c
    title: pymarl2
    env_configs:
      <<: *smacv2
      sc2: {backend: sc2}
    configs:
      iql:
        <<: &pymarl2_q {optimizer: adam, batch_size_run: 8, epsilon_anneal_time: 100000}
        algo: iql
        t_max: 10050000
      qtran: {<<: *pymarl2_q, algo: qtran, batch_size: 128}
      vdn: &pymarl2_lambda
        <<: *pymarl2_q
        algo: vdn
        t_max: 10050000
        batch_size: 128
        lr: 0.001
        td_lambda: 0.6
        td_loss_scale: 0.5
      qmix: {<<: *pymarl2_lambda, algo: qmix}
      qplex: {<<: *pymarl2_lambda, algo: qplex}
      ow_qmix: {<<: *pymarl2_lambda, algo: ow_qmix}
      cw_qmix: {<<: *pymarl2_lambda, algo: cw_qmix}
      qmix_large: {<<: *pymarl2_lambda, algo: qmix, rnn_hidden_dim: 256, mixing_embed_dim: 64, hypernet_embed: 256}
      qmix_high_sample_efficiency:
        {<<: *pymarl2_lambda, algo: qmix, td_lambda: 0.5, batch_size_run: 4, buffer_size: 2500, batch_size: 64}
      ippo: {nearest: "--config=ippo with fork=epymarl"}
      ppo: *mappo
      vmix: *mappo
      coma: *pymarls_coma
      dop: *pymarls_coma
      lica: *pymarls_coma
      riit: *pymarls_coma
      riit_online: *pymarls_coma
      facmaddpg: *pymarls_coma
      qatten: &qatten {nearest: "--config=qmix with fork=pymarl2 mixer=examples.qatten.Qatten"}
      qmix_att: *qatten

# Each preset has `settings` for all maps, and changes to them for SMACv2's scenarios and for single maps.
presets:
  pymarl2:  # the tuned QMIX of Hu et al. (2021), with that project's advice for two maps
    settings:
      t_max: 10050000
      optimizer: adam
      lr: 0.001
      td_lambda: 0.6
      td_loss_scale: 0.5
      batch_size: 128
      batch_size_run: 8
      updates_per_episode: 0.125
      epsilon_anneal_time: 100000
    smacv2: {td_lambda: 0.4, batch_size_run: 4, updates_per_episode: 0.25}  # as Ellis et al. (2023) ran it
    maps:
      6h_vs_8z: {td_lambda: 0.3, epsilon_anneal_time: 500000}
      3s5z_vs_3s6z: {batch_size_run: 4, updates_per_episode: 0.25, buffer_size: 2500, batch_size: 64}

  yu:  # MAPPO and IPPO as the scripts of marlbenchmark/on-policy de66d7a run them (Yu et al., 2022)
    settings:
      network: yu
      critic_lr: 0.0005
      <<: &yus_learner
        t_max: 10000000
        rnn_hidden_dim: 64
        lr: 0.0005
        optim_eps: 0.00001
        test_greedy: true
        batch_steps: 3200
        batch_size: 256
        batch_size_run: 64
        epochs: 15
        data_chunk_length: 10
        standardise_rewards: false
        gae_lambda: 0.95
        use_target_critic: false
        use_valuenorm: true
        normalise_advantages: true
        entropy_coef: 0.01
        use_clipped_value_loss: true
        use_huber_loss: true
        use_policy_active_masks: true
    smacv2: {t_max: 20000000, epochs: 5}
    maps:
      8m_vs_9m: {eps_clip: 0.05}
      5m_vs_6m: {epochs: 10, eps_clip: 0.05}
      10m_vs_11m: {epochs: 10}
      25m: {epochs: 10}
      3s5z: {epochs: 5}
      3s5z_vs_3s6z: {epochs: 5}
      2c_vs_64zg: {epochs: 5}
      27m_vs_30m: {epochs: 5}
      MMM2: {epochs: 5, num_mini_batch: 2, gain: 1.0}
      6h_vs_8z: {epochs: 5, use_rnn: false}
      corridor: {epochs: 5, use_rnn: false}
      3s_vs_4z: {use_rnn: false, stacked_frames: 4}
      3s_vs_5z: {use_rnn: false, stacked_frames: 4, eps_clip: 0.05}
      protoss_5_vs_5: {use_rnn: false}
      protoss_10_vs_11: {use_rnn: false}
      terran_5_vs_5: {use_rnn: false}
      terran_10_vs_10: {use_rnn: false}
      terran_10_vs_11: {use_rnn: false}

# These algorithms have presets of their own, in the same form. `paper` has their authors' settings.
algorithms:
  mat: &mat  # PKU-MARL/Multi-Agent-Transformer be3ff49. The maps' settings are from charleshsc/CommFormer c6cd65e
    paper:
      settings: *yus_learner
      smacv2: {t_max: 20000000, epochs: 5}  # from the port in marlbenchmark/on-policy
      maps:
        25m: &tight {eps_clip: 0.05}
        6h_vs_8z: *tight
        3s_vs_5z: *tight
        1c3s5z: {epochs: 10}
        2c_vs_64zg: &tight_and_short {epochs: 10, eps_clip: 0.05}
        3s5z: *tight_and_short
        5m_vs_6m: *tight_and_short
        8m_vs_9m: *tight_and_short
        10m_vs_11m: *tight_and_short
        MMM2: *tight_and_short
        27m_vs_30m: {epochs: 5}
        3s5z_vs_3s6z: {epochs: 5, eps_clip: 0.05, t_max: 20000000}
  mat_dec: *mat

  happo:  # PKU-MARL/HARL d539bad
    paper:
      settings:  # its untuned defaults
        <<: *yus_learner
        network: yu
        critic_lr: 0.0005
        epochs: 5
        use_rnn: false
        rnn_hidden_dim: 128
        num_layers: 2
        batch_steps: 4000
        batch_size: 320
      smacv2: {state_type: EP, obs_agent_id: false, use_death_masks: false}
      maps:
        3s5z: &team_state
          <<: &tuned {use_rnn: true, rnn_hidden_dim: 64, num_layers: 3, batch_steps: 3200, batch_size: 256, t_max: 20000000}
          state_type: EP
        25m: *team_state
        8m_vs_9m: {<<: *team_state, gamma: 0.95, eps_clip: 0.05}
        MMM2: {<<: *team_state, gamma: 0.95, use_rnn: false}
        5m_vs_6m: &marines {<<: *tuned, gamma: 0.95, eps_clip: 0.05}
        10m_vs_11m: *marines
        27m_vs_30m: *marines
        3s5z_vs_3s6z: {<<: [&halves {num_mini_batch: 2, critic_num_mini_batch: 2}, *tuned], gamma: 0.95, eps_clip: 0.1}
        corridor: {<<: *tuned, use_rnn: false}
        6h_vs_8z: {<<: [*halves, *marines], use_rnn: false, epochs: 10, critic_epoch: 10, t_max: 40000000}
        zerg_10_vs_10: &one_layer {<<: *tuned, num_layers: 1, eps_clip: 0.05}
        zerg_10_vs_11: *one_layer
        protoss_5_vs_5: &five {<<: *one_layer, t_max: 10000000}
        zerg_5_vs_5: *five
        terran_5_vs_5: {<<: [*halves, *five]}

  pqn_vdn:  # mttga/purejaxql 47af6d7, whose one set of settings is the class's defaults
    paper: {}
    fast:  # this project's own
      settings:
        t_max: 1000000
        rnn_hidden_dim: 64
        batch_steps: 2048
        batch_size: 128
        batch_size_run: 16
        num_mini_batch: 4
        lr: 0.001
        lr_anneal_time: 1000000
        epsilon_anneal_time: 50000

  bc: {paper: {}}  # thu-rllab/CFCQL 3441019
  cfcql: &conservative {paper: {maps: {6h_vs_8z: {td_lambda: 0.3}}}}
  qmix_cql: *conservative  # zzq-bot/offline-marl-framework-offpymarl 7582cca
  icq: {paper: {}}

# Other projects' names for our settings. Every command takes them.
renamed:
  use_tensorboard: tensorboard
  hidden_dim: rnn_hidden_dim
  ppo_epoch: epochs
  clip_param: eps_clip
  max_grad_norm: grad_norm_clip
  opti_eps: optim_eps
  hidden_size: rnn_hidden_dim
  use_recurrent_policy: use_rnn
  num_env_steps: t_max
  eval_episodes: test_nepisode
  experiment_name: name
  n_embd: rnn_hidden_dim
  actor_num_mini_batch: num_mini_batch
  share_param: share_weights
mixers: {vdn: vdn, qmix: qmix, qtran_base: qtran, dmaq: qplex}  # the algorithm that each name chooses
agents: {rnn: {}, n_rnn: {}, rnn_ns: {share_weights: false}}

# The other names of Yu et al.'s command line.
yu:
  algorithm_name:
    rmappo: {algo: mappo, use_rnn: true}
    mappo: {algo: mappo, use_rnn: false}
    ippo: {algo: ippo}
  rollout: {n_rollout_threads: 8, episode_length: 400}  # their product is `batch_steps`
  # Their switches that have one position here, and the nearest thing to the other.
  only_values:
    share_policy:
      [true, "share_weights=false share_critic=false, where the agents still have one optimiser and value norm"]
    use_popart: [false, use_valuenorm=true]
    use_linear_lr_decay: [false, an Optax schedule as lr]
    use_naive_recurrent_policy: [false, data_chunk_length=null]
    use_proper_time_limits: [false, env_args.continuing_episode=true]
    use_gae: [true, gae_lambda=1]
    use_max_grad_norm: [true, a large grad_norm_clip]
    use_eval: [true, a large test_interval]
    use_ReLU: [true, an agent and a critic of your own]
    layer_N: [1, an agent and a critic of your own]
    recurrent_N: [1, an agent and a critic of your own]
    weight_decay: [0, optimizer=optax.adamw]
  elsewhere:
    env_name: the map's name chooses the environment
    units: a scenario's name has its sizes, as in map=terran_5_vs_5
    use_stacked_frames: give stacked_frames alone
    use_state_agent: give env_args.use_state_agent
    n_training_threads: JAX uses every core, so leave it out
    n_eval_rollout_threads: all test episodes are played at once, so leave it out

# The rest is about the keys of PyMARL's form.
no_effect:
  statistics are logged at each test: [log_interval, runner_log_interval, learner_log_interval]
  JAX chooses the device, and the replay lives on it: [use_cuda, buffer_cpu_only, thread_num]
  batch_size_run alone decides how many games run at once: [runner]
  it has none in PyMARL either:
    [label, repeat_id, env_args.seed, critic_q_fn, critic_baseline_fn, critic_train_mode, critic_train_reps, q_nstep,
     test_greedy, hypergroup]
  only StarCraft2Env logs its steps: [env_args.debug]
  it belongs to use_orthogonal: [gain]
  W&B's own environment variables, such as WANDB_MODE, set that: [wandb_team, wandb_mode, wandb_save_model]

# Features that only exist switched off here: the one value, and the nearest thing to another.
only_values:
  standardise_returns: [false, standardise_rewards=True]
  common_reward: [true, the sum of the agents' rewards]
  reward_scalarisation: [sum, the sum of the agents' rewards]
  evaluation_epsilon: [0, a learner of your own that overrides exploit]
  obs_individual_obs: [false, env_args.obs_instead_of_state=True]
  add_value_last_step: [true, epymarl_returns=True]
  use_orthogonal: [false, an agent of your own]
  q_lambda: [false, td_lambda]
  return_priority: [false, use_per=True]
  weight_decay: [0, optimizer=optax.adamw]
  env_args.pretrained_wrapper: [null, "an environment of your own, by its import path"]

# Keys that name their classes. Each algorithm has one of each here, under any of these names, and some of the
# names change settings.
parts:
  all:
    mac: {basic_mac: {}, n_mac: {}, non_shared_mac: {share_weights: false}}
    env: {sc2: {}, sc2v2: {}, sc2wrapped: {}, gymma: {}, smaclite: {}}
  iql: &q_learner
    <<: &q {action_selector: {epsilon_greedy: {}}, agent_output_type: {q: {}}}
    learner: {q_learner: {}, nq_learner: {td_loss_scale: 0.5}}
  vdn: *q_learner
  qmix: *q_learner
  qtran: {<<: *q, learner: {qtran_learner: {}}}
  qplex: {<<: *q, learner: {dmaq_qatten_learner: {}}}
  ow_qmix: {<<: *q, learner: {max_q_learner: {}}, hysteretic_qmix: {true: {}}}
  cw_qmix: {<<: *q, learner: {max_q_learner: {}}, hysteretic_qmix: {false: {}}}
  coma: {learner: {coma_learner: {}}, action_selector: {multinomial: {}}, agent_output_type: {pi_logits: {}}}
  ippo:
    <<: &ppo
      learner: {ppo_learner: {}}
      action_selector: {soft_policies: {}}
      agent_output_type: {pi_logits: {}}
      mask_before_softmax: {true: {}}
    critic_type: {ac_critic: {share_critic: true}, ac_critic_ns: {share_critic: false}}
  mappo: {<<: *ppo, critic_type: {cv_critic: {share_critic: true}, cv_critic_ns: {share_critic: false}}}
