#!/usr/bin/env bash
# The SMAC paper's experiments: 14 maps, 5 algorithms and the heuristic, 5 seeds of 2M steps.
# Further arguments go to every run: backend=sc2, hydra/launcher=submitit_slurm, group_size=2.
# Run it again to continue after an interruption.
set -euo pipefail
cd "$(dirname "$0")"

easy=2s_vs_1sc,2s3z,3s5z,1c3s5z,10m_vs_11m
hard=2c_vs_64zg,bane_vs_bane,5m_vs_6m,3s_vs_5z
super_hard=3s5z_vs_3s6z,6h_vs_8z,27m_vs_30m,MMM2,corridor
grid=(-m "map=$easy,$hard,$super_hard" seeds=5 out=../results/paper)

python run.py "${grid[@]}" algo=iql,vdn,qmix,qtran,coma "$@"
python run.py "${grid[@]}" algo=heuristic "$@" t_max=0 test_nepisode=200
python report.py ../results/paper --out ../results/paper_report
