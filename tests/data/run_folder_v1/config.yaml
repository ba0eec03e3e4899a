map: matrix
algo:
  name: vdn
  gamma: 0.99
  lr: 0.01
  optimizer: rmsprop
  optim_alpha: 0.99
  optim_eps: null
  grad_norm_clip: 10
  batch_size: 8
  batch_size_run: 4
  agent: null
  rnn_hidden_dim: 4
  obs_last_action: true
  obs_agent_id: true
  share_weights: true
  buffer_size: 16
  updates_per_episode: 0.25
  epsilon_start: 1.0
  epsilon_finish: 1.0
  epsilon_anneal_time: 50000
  td_lambda: 0.0
  double_q: true
  target_update_interval: 200
  mixer: null
  td_loss_scale: 1.0
preset: paper
backend: sim
env_args:
  payoff:
  - - 0
    - -1
  - - 5
    - 1
pool:
  games: null
  workers: null
  strict: null
  timeout_s: 60
  launch_timeout_s: 360
  max_restarts: 10
  ray_address: null
  episode_limit: null
seeds: 2
seed: 3
sweep: {}
group_size: null
t_max: 2000
test_interval: 1000
test_nepisode: 2
name: vdn
checkpoint_interval_s: 600
tensorboard: false
wandb: null
deterministic: false
checkpoint_path: null
load_step: 0
evaluate: false
save_model: false
save_replay: false
