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

# A run whose folder has that name.
named() {
    local name=$1 place=out
    shift
    [ -f "results/$part/$name/run.json" ] && place=resume
    python experiments/run.py "$@" "${given[@]}" "$place=results/$part/$name"
}
hard() { for seed in 0 1; do named "$1_seed=$seed" "map=${2}" "seed=$seed" "${@:3}"; done; }

case $part in
hard)
    for algo in qmix vdn; do hard "5m_vs_6m_$algo" 5m_vs_6m "algo=$algo" t_max=1e6; done
    hard 3s_vs_5z_qmix 3s_vs_5z t_max=2e6
    hard 3s_vs_5z_vdn 3s_vs_5z algo=vdn t_max=1e6
    hard 2c_vs_64zg_qmix 2c_vs_64zg t_max=1e6
    hard 2c_vs_64zg_qmix_4.6 2c_vs_64zg t_max=1e6 env_args.game_version=4.6
    hard MMM2_qmix MMM2 t_max=2e6
    hard 6h_vs_8z_qmix 6h_vs_8z preset=pymarl2 t_max=2e6
    for map in corridor 3s5z_vs_3s6z; do hard "${map}_qmix" "$map" t_max=1e6; done
    hard protoss_5_vs_5_qmix protoss_5_vs_5 preset=pymarl2 t_max=1e6
    named 27m_vs_30m_qmix_seed=0 map=27m_vs_30m t_max=5e5
    ;;
newer)
    grid map=3m algo=mat,mat_dec,happo t_max=1.5e5 seeds=1
    grid map=3m algo=pqn_vdn preset=fast t_max=3e5 seeds=1
    one=(map=2s3z seeds=1 test_interval=25000)
    grid "${one[@]}" algo=qmix preset=fast t_max=3e5
    grid "${one[@]}" algo=pqn_vdn preset=fast
    grid "${one[@]}" algo=mappo preset=yu t_max=1.5e6
    grid "${one[@]}" algo=mat t_max=1e6
    grid map=5m_vs_6m algo=mat t_max=1.5e6 seeds=1 test_interval=50000
    ;;
offline) # it needs dataset=
    grid map=3m algo=bc,cfcql updates=3000 test_interval=500 test_nepisode=128
    grid map=3m algo=icq updates=1500 test_interval=500 test_nepisode=128
    grid map=3m algo=qmix_cql updates=10000 test_nepisode=128
    ;;
several)
    grid 'map=[3m,5m]' 'test_maps=[4m,6m,8m]' algo=vdn agent=updet preset=fast t_max=2e5 seeds=1 \
        test_interval=20000 test_nepisode=96
    ;;
opponents)
    for each in 3m:2e5 2s3z:4e5; do
        map=${each%:*} common=("map=${each%:*}" "t_max=${each#*:}" preset=fast seeds=2 test_interval=20000)
        named "${map}_script" "${common[@]}" name=script
        named "${map}_mix" "${common[@]}" name=mix 'opponent=[default,nearest,weakest,kiting]'
        named "${map}_self_play" "${common[@]}" name=self_play self_play=true
    done
    ;;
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
    echo "error: the first argument is the part to run: hard, paper, fast, newer, offline, several," \
        "opponents, smacv2, mappo, foraging or microrts" >&2
    exit 2
    ;;
esac
