#!/usr/bin/env bash
# The runs behind docs/results.md. Usage: findings.sh PART [key=value ...], as in `findings.sh paper seeds=8`.
# They go to results/PART. Run it again to continue after an interruption.
set -euo pipefail
cd "$(dirname "$0")/.."

part=${1-}
shift || true
given=("$@")
run() { python experiments/run.py -m seeds=2 "out=results/$part" "$@"; }
grid() { run "$@" "${given[@]}"; }
baseline() { run "$@" "${given[@]}" t_max=0 test_nepisode=200; }
# The runs on MicroRTS differ from the fast preset in these.
brisk=(preset=fast td_lambda=0.6 buffer_size=1000 target_update_interval=80)

case $part in
paper)
    grid map=2s3z algo=qmix,vdn,iql,coma t_max=5e5
    baseline map=2s3z algo=heuristic
    ;;
fast)
    grid map=2s3z algo=qmix preset=fast
    grid map=2s_vs_1sc algo=qmix preset=fast t_max=5e5 seeds=1
    grid map=3s5z,1c3s5z algo=qmix preset=fast t_max=5e5 seeds=1 test_interval=25000
    grid map=10m_vs_11m algo=qmix preset=fast t_max=1e6 seeds=1 test_interval=50000 test_nepisode=96
    ;;
smacv2)
    grid map=terran_5_vs_5 algo=qmix preset=pymarl2 t_max=1e6 seeds=1 seed=0,1
    grid map=zerg_5_vs_5 algo=qmix preset=pymarl2 t_max=1e6 seeds=1
    ;;
mappo)
    grid map=3m algo=mappo preset=yu t_max=3e5
    grid map=2s3z algo=mappo preset=yu t_max=5e5 seeds=1 test_interval=25000
    ;;
foraging)
    foraging=(map=lbforaging:Foraging-5x5-2p-1f-v3 pool.episode_limit=50)
    grid "${foraging[@]}" algo=mappo use_rnn=false lr=1e-3 t_max=1e5 test_interval=25000 test_nepisode=100
    baseline "${foraging[@]}" algo=random
    ;;
microrts)
    melee=(map=microrts/melee8x8Mixed6 env_args.opponent=randomBiasedAI,workerRushAI)
    grid "${melee[@]}" algo=qmix "${brisk[@]}" t_max=2e5
    grid map=microrts/basesWorkers8x8 algo=qmix "${brisk[@]}" t_max=1e5 test_interval=25000
    baseline "${melee[@]}" algo=random
    baseline map=microrts/basesWorkers8x8 algo=random
    ;;
*)
    echo "error: the first argument is the part to run: paper, fast, smacv2, mappo, foraging or microrts" >&2
    exit 2
    ;;
esac
