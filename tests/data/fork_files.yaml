# The values in the configuration files of PyMARL and its forks, under those projects' own keys. Keys that
# only name a class or set how often to log are left out. As there, a run has `default`, then its environment's
# file, then its algorithm's.
#
# They were read from oxwhirl/pymarl, from the copy of hijkzzz/pymarl2 in egasgira/pymarl2-master c43111b, and
# from uoe-agents/epymarl and its copies in Minelauncher/MARL-bench-public db4f18b and yijianyi/MAICC 91dce64.
pymarl:
  default: &default
    {batch_size_run: 1, batch_size: 32, gamma: 0.99, lr: 0.0005, grad_norm_clip: 10, rnn_hidden_dim: 64,
     obs_agent_id: true, obs_last_action: true}
  envs:
    sc2: &sc2 {state_last_action: true, test_nepisode: 32, test_interval: 10000, t_max: 2050000}
    sc2_beta: &sc2_beta {state_last_action: true, test_nepisode: 24, test_interval: 20000, t_max: 10050000}
  algs:
    iql: &q
      {epsilon_start: 1.0, epsilon_finish: 0.05, epsilon_anneal_time: 50000, buffer_size: 5000,
       target_update_interval: 200, double_q: true, mixer: null}
    vdn: {<<: *q, mixer: vdn}
    qmix: {<<: *q, mixer: qmix, mixing_embed_dim: 32, hypernet_layers: 2, hypernet_embed: 64}
    qtran: {<<: *q, mixer: qtran_base, mixing_embed_dim: 64, opt_loss: 1, nopt_min_loss: 0.1}
    iql_beta: {<<: *q, batch_size_run: 8}
    vdn_beta: {<<: *q, mixer: vdn, batch_size_run: 8}
    qmix_beta: {<<: *q, mixer: qmix, mixing_embed_dim: 32, hypernet_layers: 1, batch_size_run: 8}
    coma:
      {epsilon_start: 0.5, epsilon_finish: 0.01, epsilon_anneal_time: 100000, mask_before_softmax: false,
       batch_size_run: 8, batch_size: 8, state_last_action: false, target_update_interval: 200, critic_lr: 0.0005,
       td_lambda: 0.8}

epymarl:
  default: {<<: *default, optimizer: adam}  # its learners always use Adam
  envs:
    sc2: {state_last_action: false, test_nepisode: 100, test_interval: 50000, t_max: 2050000}
    sc2_beta: *sc2_beta
    sc2v2: {state_last_action: true, test_nepisode: 100, test_interval: 50000, t_max: 2050000}
    gymma: {time_limit: 100, test_nepisode: 100, test_interval: 50000, t_max: 2050000}
    smaclite: {time_limit: 150, test_nepisode: 100, test_interval: 50000, t_max: 2050000}
  algs:
    vdn: &e_q
      {epsilon_start: 1.0, epsilon_finish: 0.05, epsilon_anneal_time: 50000, buffer_size: 5000,
       target_update_interval_or_tau: 200, obs_last_action: false, use_rnn: false, standardise_rewards: true,
       double_q: true, mixer: vdn}
    qmix: &e_qmix {<<: *e_q, mixer: qmix, mixing_embed_dim: 32, hypernet_layers: 2, hypernet_embed: 64}
    iql: {<<: *e_q, mixer: null, epsilon_anneal_time: 200000, lr: 0.0003, rnn_hidden_dim: 128, use_rnn: true}
    vdn_ns: {<<: *e_q, obs_agent_id: false, mac: non_shared_mac}
    qmix_ns: {<<: *e_qmix, obs_agent_id: false, mac: non_shared_mac}
    iql_ns: {<<: *e_q, mixer: null, obs_agent_id: false, mac: non_shared_mac}
    mappo: &ppo
      {batch_size_run: 10, batch_size: 10, target_update_interval_or_tau: 0.01, lr: 0.0003, rnn_hidden_dim: 128,
       obs_last_action: false, entropy_coef: 0.001, use_rnn: true, standardise_rewards: true, q_nstep: 5,
       critic_type: cv_critic, epochs: 4, eps_clip: 0.2, t_max: 20050000}
    ippo: {<<: *ppo, critic_type: ac_critic}
    mappo_ns: &ppo_ns
      {<<: *ppo, target_update_interval_or_tau: 200, rnn_hidden_dim: 64, obs_agent_id: false, mac: non_shared_mac,
       entropy_coef: 0.01, use_rnn: false, critic_type: cv_critic_ns}
    ippo_ns: {<<: *ppo_ns, critic_type: ac_critic_ns}

pymarl2:
  default: *default
  envs: &pymarl2_envs
    sc2: *sc2
    sc2_gen_protoss: &gen
      {<<: *sc2, t_max: 10050000, n_units: 5, n_enemies: 5, use_unit_ranges: true, obs_own_pos: true,
       conic_fov: false, prob_obs_enemy: 1, action_mask: true, obs_starcraft: true, obs_timestep_number: false}
    sc2_gen_terran: *gen
    sc2_gen_zerg: *gen
    sc2_gen_protoss_epo: &epo {<<: *gen, n_units: 6, prob_obs_enemy: 0, action_mask: false}
    sc2_gen_terran_epo: *epo
    sc2_gen_zerg_epo: *epo
    # benellis3/mappo 3468b1d changes these two keys of the standard file of its time.
    sc2_gen_protoss_open_loop: &open_loop {<<: *gen, obs_starcraft: false, obs_timestep_number: true}
    sc2_gen_terran_open_loop: *open_loop
    sc2_gen_zerg_open_loop: *open_loop
  algs:
    iql: {<<: &two {<<: *q, epsilon_anneal_time: 100000, batch_size_run: 8, optimizer: adam}, t_max: 10050000}
    qtran: {<<: *two, mixer: qtran_base, batch_size: 128, mixing_embed_dim: 64, opt_loss: 1, nopt_min_loss: 0.1}
    vdn: &lambda {<<: *two, mixer: vdn, batch_size: 128, t_max: 10050000, lr: 0.001, td_lambda: 0.6, learner: nq_learner}
    qmix: &two_qmix {<<: *lambda, mixer: qmix, mixing_embed_dim: 32, hypernet_embed: 64}
    qmix_large: {<<: *two_qmix, rnn_hidden_dim: 256, mixing_embed_dim: 64, hypernet_embed: 256}
    qmix_high_sample_efficiency: {<<: *two_qmix, batch_size_run: 4, buffer_size: 2500, batch_size: 64, td_lambda: 0.5}
    qplex: {<<: *lambda, mixer: dmaq, hypernet_embed: 64, adv_hypernet_embed: 64, num_kernel: 4}
    ow_qmix: {<<: *two_qmix, w: 0.1, hysteretic_qmix: true, central_mixing_embed_dim: 256}
    cw_qmix: {<<: *two_qmix, w: 0.1, hysteretic_qmix: false, central_mixing_embed_dim: 256}

smacv2:  # the paper's runs change two of the values in pymarl2's file
  default: *default
  envs: *pymarl2_envs
  algs:
    qmix: {<<: *two_qmix, td_lambda: 0.4, batch_size_run: 4}
