# Policies that were trained on the real game, for fetch_policies.py. All are PyMARL's recurrent agent.
# real: the result in the game, from the run's own log or its authors' table; empty if none was published.
# sha256: of the weights and not of the file, as `checksum` in fetch_policies.py computes it.
10m_vs_11m_mappo:
  map: 10m_vs_11m
  repo: hongcy22/ippo-mappo-on-smac
  commit: 587f398165145b39f8dbfbf8488989e0c5dc89c9
  path: multi-agent-ppo/model/mappo/10m_vs_11m/rnn_params.pkl
  sha256: a23e9274fcdeb014c493d37756b6b03b6bcddce2b360814e0d73202cc571cb30
  sc2_version: 5.0.14.93333
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.775, return: 18.411}
1c3s5z_graph_qmix_n1:
  map: 1c3s5z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-04-30_19-58-11/2000068/agent.th
  sha256: b567f3e55220841347aca8ff7380a9e0d6131084b330c422b54f417d09beb29f
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9719, return: 19.9141, ep_length: 48.7594}
1c3s5z_qmix_wall:
  map: 1c3s5z
  repo: sunwoolee0504/WALL
  commit: cb49465f79a35cfd6ef6f410a926413a786e0d03
  path: pretrain_model/qmix/1c3s5z/agent.th
  sha256: ce85d46b76353aab5f5bfbedae2a0a242c2be60127f527b0ad4d730b53ec7c48
  sc2_version: null
  obs_last_action: true
  obs_agent_id: true
  real: {}
1c3s5z_sac_qmix:
  map: 1c3s5z
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/1c3s5z.tar
  sha256: a894167a316c01829f22c83860df95f30ae8dbf5ba0711126cc09c3fd9d0cda6
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
27m_vs_30m_sac_qmix:
  map: 27m_vs_30m
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/27m_vs_30m.tar
  sha256: 22896edfae166e14d8bff392ef18bf72ce97617b2ea7c395ed82a0862bfc80c8
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
2c_vs_64zg_graph_qmix_n2:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-05-21_08-42-34/2000065/agent.th
  sha256: ab8d5bdb6ec1c9ca76bf7c296d31854c92a96c8a4326d6042d41a77286b705fb
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9719, return: 20.3904, ep_length: 52.5312}
2c_vs_64zg_graph_qmix_n3:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-05-21_08-43-04/2000078/agent.th
  sha256: 0dc08c0000666c2b3baf7777c74d0b4c45213784da72858aa31b46a83e3bcdd3
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.8688, return: 20.2528, ep_length: 61.0844}
2c_vs_64zg_multihead_multifeats_qmix_n1:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multihead_multifeats_qmix__2021-05-22_16-09-58/2000038/agent.th
  sha256: 50fc98dcbf3038d4f921b525d233a7c64e628f0d1011a060c344b759b4e4acbc
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9531, return: 20.3552, ep_length: 53.6969}
2c_vs_64zg_multihead_multifeats_qmix_n2:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multihead_multifeats_qmix__2021-05-22_16-10-23/2000068/agent.th
  sha256: 70526884af03212c289c6c4cfef51c64658cfefa746150cffe3420e7f22ed84b
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9125, return: 20.1569, ep_length: 52.2906}
2c_vs_64zg_multihead_multifeats_qmix_n3:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multihead_multifeats_qmix__2021-05-22_16-10-43/2000041/agent.th
  sha256: 06460ce48450a41eab49eca50012317b248e29b46503ed9b2cbe0b962ffa6c64
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9406, return: 20.3321, ep_length: 53.4813}
2c_vs_64zg_qmix:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-20_15-01-23/2000050/agent.th
  sha256: 7ab70b8cf31ebd31f63939b5b76066ed457b5f535d344e4ff9f180cdf22857da
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9281, return: 20.278, ep_length: 55.0625}
2c_vs_64zg_qmix_n1:
  map: 2c_vs_64zg
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-20_11-28-12/2000086/agent.th
  sha256: cd55d784575ddf0ed7b2f0c720d71c96cefcf174e8d5cc5fc618b600c93fb203
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.95, return: 20.3594, ep_length: 51.9562}
2c_vs_64zg_sac_qmix:
  map: 2c_vs_64zg
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/2c_vs_64zg.tar
  sha256: eb8e9db27ec207952215701d1c54011905fc00ebfc4743cec89f9fddee528fdd
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 0.56}
2s3z_graph_qmix_n1:
  map: 2s3z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-04-30_09-14-27/2000077/agent.th
  sha256: d47e0f19c27036b1b96bfd21ae86aec086e49fd4a277987fcdeb24170df3fe55
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9625, return: 19.7895, ep_length: 45.5219}
2s3z_graph_qmix_n2:
  map: 2s3z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-04-30_09-15-11/2000077/agent.th
  sha256: a442f483e992e2c81592a76e114855a5344242ef89511e4593bc35a6c9782bf0
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.975, return: 19.8825, ep_length: 46.525}
2s3z_qmix:
  map: 2s3z
  repo: miruyoun/PyMARL_RL_Project
  commit: b901bdedf293a47ebc0555d8b5796af02624214d
  path: pymarl/results/models/qmix__2025-04-17_11-56-00/2000267/agent.th
  sha256: 4492b859ac61ba604f196a9364092eda52d6a8bac0f8740b78c10fc59eea1978
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.975, return: 19.8801, ep_length: 43.7188}
2s3z_sac_qmix:
  map: 2s3z
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/2s3z.tar
  sha256: 496285da88723fc2a921c5a9fe32200fec5b2bafd0441da6ddbca060e5a4c7cc
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
2s_vs_1sc_sac_qmix:
  map: 2s_vs_1sc
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/2s_vs_1sc.tar
  sha256: f241b36bcc743817047be077c723ba4c4e369922e007e2eee5965f6a9e5fd693
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
3m_qmix_wall:
  map: 3m
  repo: sunwoolee0504/WALL
  commit: cb49465f79a35cfd6ef6f410a926413a786e0d03
  path: pretrain_model/qmix/3m/agent.th
  sha256: ee955a7511f3551ef8f220c7f20a84fc7c3150081d447e16eb07daa1f7f3d102
  sc2_version: null
  obs_last_action: true
  obs_agent_id: true
  real: {}
3s5z_qmix:
  map: 3s5z
  repo: Jonarain/pymarl
  commit: 07e060920125f2f76bb52710d9da2a9961fe2936
  path: results/models/qmix__2021-02-24_23-44-49_3s5z/2000085/agent.th
  sha256: 36a8eb0fadfdf380dc215a8d3ab4f0f83bd6cf541a759cfa9a12c565a7b652a2
  sc2_version: 4.6.2.69232
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9594, return: 19.8383, ep_length: 55.3813}
3s_vs_3z_qmix_wall:
  map: 3s_vs_3z
  repo: sunwoolee0504/WALL
  commit: cb49465f79a35cfd6ef6f410a926413a786e0d03
  path: pretrain_model/qmix/3s_vs_3z/agent.th
  sha256: aa603ff2202dcaabece7fbf715d2e2efc63a676ffb6233f3efcf5603296345e8
  sc2_version: null
  obs_last_action: true
  obs_agent_id: true
  real: {}
3s_vs_4z_graph_qmix_n2:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-05-10_13-38-14/2000130/agent.th
  sha256: a30de937bb37b2ecb8ce03c8a329d11e84ef3118a1ef79640a2995a4a2275ebc
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9906, return: 20.1204, ep_length: 99.3937}
3s_vs_4z_multi_head_qmix_n1:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_head_qmix__2021-05-10_10-16-30/2000296/agent.th
  sha256: 5ac1c1f2662320c6a411ef4008e73a43b7246fe216738cc879790026e78051ba
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9531, return: 20.4224, ep_length: 109.6875}
3s_vs_4z_multi_head_qmix_n3:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_head_qmix__2021-05-10_14-27-41/2000333/agent.th
  sha256: 93eb135d781128f821dfba611a35da78aafd55c4277414f37bb8df3faea9b454
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9688, return: 19.9947, ep_length: 100.5594}
3s_vs_4z_multihead_multifeats_qmix_n3:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multihead_multifeats_qmix__2021-05-10_14-27-46/2000213/agent.th
  sha256: 195f1e35f311644b5cbdfb613ad0fa65918e7ea7c19f8ed53ab657b4b47a8700
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9594, return: 20.0634, ep_length: 97.4625}
3s_vs_4z_qmix_a:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-10_13-38-06/2000133/agent.th
  sha256: aa5523228d03ca7de4768fe7b2d128377c6b556fea20f91d360e0f18ebe166d3
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9969, return: 20.24, ep_length: 90.375}
3s_vs_4z_qmix_n1:
  map: 3s_vs_4z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-10_10-15-24/2000283/agent.th
  sha256: f092a16b3278c2be38a7ce311bd1cca182faf1e2e172111445425ad1360cb98f
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.7844, return: 19.8036, ep_length: 136.0969}
3s_vs_5z_sac_qmix:
  map: 3s_vs_5z
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/3s_vs_5z.tar
  sha256: 785b18967c10bb7c51f01cffa1308e410d00593305a495c773a5367da5630849
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
5m_vs_6m_qmix_a:
  map: 5m_vs_6m
  repo: MTDickens/ZJU2024-MARL-SMAC
  commit: d72e1dc59c992331bd39ce9538f1009585ecef07
  path: 0.4_lambda_2050000/models/qmix__2024-07-14_17-31-07/2000503/agent.th
  sha256: 569771a3e920c645d3d997b8672b81265a20449fefc328b21588f37abff273d9
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.5437, return: 15.4838, ep_length: 27.2781}
5m_vs_6m_qmix_b:
  map: 5m_vs_6m
  repo: MTDickens/ZJU2024-MARL-SMAC
  commit: d72e1dc59c992331bd39ce9538f1009585ecef07
  path: 0.5_lambda_2050000/models/qmix__2024-07-14_17-35-08/2000509/agent.th
  sha256: 34d613e98e30b009ed33ef6dd8936c2d05efa5e80e1fd8b7d72687b1ffc25b30
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.7625, return: 17.7459, ep_length: 28.4438}
5m_vs_6m_sac_qmix:
  map: 5m_vs_6m
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/5m_vs_6m.tar
  sha256: b80979a9bd0266593bc2c19489644652c2536735185145b7e044fd55e1c2d8ca
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 0.9}
6h_vs_8z_graph_qmix_n1:
  map: 6h_vs_8z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-05-11_11-22-11/2000037/agent.th
  sha256: 40bffd98da6e06b693c45aabfb3e5f9133ad4e7c58579d9812803c142e680c3a
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.0063, return: 11.3791, ep_length: 28.5656}
6h_vs_8z_multihead_multifeats_qmix_n1:
  map: 6h_vs_8z
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multihead_multifeats_qmix__2021-05-11_11-22-37/2000039/agent.th
  sha256: 0521d9076426c83d250adda731a1c3f7fa0e6443c8a13681a65d6c8ea41e5754
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.0031, return: 11.6223, ep_length: 28.9656}
6h_vs_8z_sac_qmix:
  map: 6h_vs_8z
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/6h_vs_8z.tar
  sha256: 07d75516162f2644987123e4b382c5262b1cf6156baa9a697d1dd5272e83ed2e
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 0.82}
8m_graph_qmix_n1:
  map: 8m
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-04-30_09-19-36/2000054/agent.th
  sha256: 3521c0ee624a09adab20b3d10c361bd1c8387f3bc2d90beaff2cdc79d65278ff
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9656, return: 19.7218, ep_length: 27.0469}
8m_qmix:
  map: 8m
  repo: miruyoun/PyMARL_RL_Project
  commit: b901bdedf293a47ebc0555d8b5796af02624214d
  path: pymarl/results/models/qmix__2025-04-17_11-47-49/2000136/agent.th
  sha256: 7e06760817d1cff3e0a4f987a41d2706e925917c228cee6f33bba10c0326dde3
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9531, return: 19.6481, ep_length: 26.7375}
8m_qmix_n1:
  map: 8m
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-06-01_11-07-36/2000046/agent.th
  sha256: 081f036184a4f8bed2114d2109887567f30057e0edf54114bd5dc6ec13e501c4
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9781, return: 19.8467, ep_length: 26.325}
8m_qmix_n2:
  map: 8m
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-06-01_11-08-02/2000046/agent.th
  sha256: bf9c2ae3fcaad3a0bad141979357db4917bb42e7b7f27247c70b1476f8675a46
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9969, return: 19.9755, ep_length: 24.6969}
MMM2_multi_head_qmix_n1:
  map: MMM2
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_head_qmix__2021-03-31_14-10-24/2000085/agent.th
  sha256: 4455fd3444fc06afb4cff6341b8eae88eda5a0255ae580dfa64b4ab4041ad711
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.4194, return: 14.8717, ep_length: 64.4888}
MMM2_multi_head_qmix_n2:
  map: MMM2
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_head_qmix__2021-05-08_21-23-52/2000065/agent.th
  sha256: 55f0617f1ca5ac4d3aaa1f1b74b62d374af980a2b5f01f1dce84fa0e46a79e23
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.7344, return: 17.9004, ep_length: 63.5719}
MMM2_multi_head_qmix_n3:
  map: MMM2
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_head_qmix__2021-05-08_21-24-09/2000072/agent.th
  sha256: e602959e456470221ce474009a4e18a077251070f0d67c5f7e04b992ca6ae201
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.8469, return: 18.8553, ep_length: 62.5875}
MMM2_qmix_a:
  map: MMM2
  repo: Jonarain/pymarl
  commit: 07e060920125f2f76bb52710d9da2a9961fe2936
  path: results/models/qmix__2021-02-25_22-38-31/2000203/agent.th
  sha256: c2485ec1a86492f9214c062c5973f6fa59af023f3f2bd204e827a8c6e952fa55
  sc2_version: 4.6.2.69232
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.8406, return: 18.9198, ep_length: 61.3062}
MMM2_qmix_n2:
  map: MMM2
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-08_10-52-22/2000116/agent.th
  sha256: 4a28ce8438521d319244a7590e4a5204488e97900951a293d54a9c0cc84e83ef
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.8187, return: 18.5371, ep_length: 64.6719}
MMM2_qmix_n3:
  map: MMM2
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/qmix__2021-05-08_10-52-46/2000086/agent.th
  sha256: 8028a29bd11cb28200dc529857d3f079a94774987df764473f14fe0cd95ce18c
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.7594, return: 18.1793, ep_length: 67.8688}
MMM2_qmix_weak:
  map: MMM2
  repo: miruyoun/PyMARL_RL_Project
  commit: b901bdedf293a47ebc0555d8b5796af02624214d
  path: pymarl/results/models/qmix__2025-04-19_05-52-46/2000948/agent.th
  sha256: 629f159353485ac9012bb5a7e38689716ad6ffafb575dcb01365ac446836d691
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.1531, return: 13.3648, ep_length: 122.8219}
MMM_qmix_wall:
  map: MMM
  repo: sunwoolee0504/WALL
  commit: cb49465f79a35cfd6ef6f410a926413a786e0d03
  path: pretrain_model/qmix/MMM/agent.th
  sha256: b3a55298f6e61c22ebf94d4ac5f80861c700c404ecc642843d7d9a886bad2c02
  sc2_version: null
  obs_last_action: true
  obs_agent_id: true
  real: {}
bane_vs_bane_graph_qmix_n1:
  map: bane_vs_bane
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/graph_qmix__2021-05-07_10-17-52/2000062/agent.th
  sha256: cd20c3108d15b0f8635579c18fb8786c2bd0608d66f61b183f9885a9ed516b0d
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.85, return: 19.4447, ep_length: 58.1094}
bane_vs_bane_multi_graph_qmix_n1:
  map: bane_vs_bane
  repo: rainandwind1/hierarchical_architecture
  commit: a7886b2a55e727b917a01cd153e4b2133af22642
  path: results/models/multi_graph_qmix__2021-05-01_07-49-30/2000048/agent.th
  sha256: d3b01ec3ecc34c4dc4df856f5c4b18adc1b84089d86f5828fa89bc595baa2438
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.9719, return: 19.889, ep_length: 17.3344}
bane_vs_bane_sac_qmix:
  map: bane_vs_bane
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/bane_vs_bane.tar
  sha256: e0d7d736faeb53e52f0076fa01e1a77964838d75a19bac610ddb29d08e44e944
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 1.0}
corridor_qmix:
  map: corridor
  repo: miruyoun/PyMARL_RL_Project
  commit: b901bdedf293a47ebc0555d8b5796af02624214d
  path: pymarl/results/models/corridor__2025-04-23_22-02-35/2000217/agent.th
  sha256: d41cd976755fc1b2385ecd688fe1fc6d07b2ee95fa8590043006abb07a448e8b
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.0, return: 11.1035, ep_length: 35.35}
corridor_relaxed_qmix_n1:
  map: corridor
  repo: miruyoun/PyMARL_RL_Project
  commit: c8d0674bf2666a696c5df8222210fb8714b463a3
  path: pymarl/results/models/relaxed_qmix_corridor__2025-04-27_23-34-04/1400149/agent.th
  sha256: 613d2f8f3e37dda269f164499bceeebde48a76fd0aa108aff73e1a74286b549a
  sc2_version: 4.10.0.75689
  obs_last_action: true
  obs_agent_id: true
  real: {win_rate: 0.0, return: 10.4172, ep_length: 35.4844}
corridor_sac_qmix:
  map: corridor
  repo: FlickerNiko/SAC-QMIX
  commit: 3405f5caa7bd0df1f6a5c280fcf1476ce5a0b759
  path: models/corridor.tar
  sha256: 3a2ec5417a684468e514966c670a177eab273f332c2f9429616d773a12a832cc
  sc2_version: 4.6.2.69232
  obs_last_action: false
  obs_agent_id: true
  real: {win_rate: 0.0}
