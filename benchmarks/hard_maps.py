"""The shipped runs on the hard maps beside runs on the real game: one table, and one figure.

A run's value at a mark is its mean over the tests within 100,000 steps of it. Where our runs end at the mark,
both sides take the 100,000 steps before it. The interval is that in which the mean of our seeds should fall,
if they were further seeds of the game (95%, and at least 3 points of win rate or 0.3 of return each way).
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import scipy.stats

from jaxmarl.reporting import layout, plotting, shipped
from jaxmarl.reporting.tables import Table
from jaxmarl.storage.metrics import RETURN, WIN_RATE
from jaxmarl.storage.run_folder import RunFolder

BIN = 100_000
MARKS = {"0.5M": 500_000, "1M": 1_000_000, "2M": 2_000_000}
THEIR_NAMES, LEAST_REACH = {WIN_RATE: "win_rate", RETURN: "return"}, {WIN_RATE: 0.03, RETURN: 0.3}
BY_RETURN = ("corridor", "3s5z_vs_3s6z")  # almost nothing is won there within these steps
BY_VERSION = ("2c_vs_64zg", "6h_vs_8z")  # their units differ between the game's versions
OLD_VERSION = " env_args.game_version=4.6"


class Case(NamedTuple):
    map: str
    settings: str
    ours: list[list[dict[str, Any]]]  # each seed's rows
    theirs: list[dict[str, Any]]  # the game's runs
    paper: dict[str, Any] | None  # a published median with its band, where there are no runs

    @property
    def metric(self) -> str:
        return RETURN if self.map in BY_RETURN else WIN_RATE

    @property
    def end(self) -> int:
        return min(rows[-1]["step"] for rows in self.ours)

    def our_means(self, first: int, last: int) -> np.ndarray:
        """[seeds]."""
        return np.array(
            [np.mean([x[self.metric] for x in rows if first < x["step"] <= last]) for rows in self.ours]
        )

    def their_means(self, last: int) -> np.ndarray:
        """[runs that got so far]: over the `BIN` that ends there."""
        curves = [
            dict(zip(x["curve"]["until"], x["curve"][THEIR_NAMES[self.metric]], strict=False))
            for x in self.theirs
        ]
        return np.array([curve[last] for curve in curves if curve.get(last) is not None])


def cases(data: Path, smacv2: Path) -> Iterator[Case]:
    game, runs = json.loads((data / "hard_maps.json").read_bytes()), dict[tuple[str, str], list[Any]]()
    for folder in (RunFolder.open(path) for path in sorted(shipped.FOLDER.iterdir())):
        stored = folder.stored()
        settings = f"algo={stored['algo']['name']}" + f" preset={stored['preset']}" * (
            stored["preset"] != "paper"
        )
        settings += OLD_VERSION * (folder.provenance()["game_version"] == "4.6")
        runs.setdefault((stored["map"], settings), []).append(folder.rows())
    for (name, settings), ours in runs.items():
        alike = {settings} if name in BY_VERSION else {settings, settings + OLD_VERSION}
        theirs = [
            run for x in game["groups"] if x["map"] == name and x["settings"] in alike for run in x["runs"]
        ]
        paper = next((x for x in game["figures"] if (x["map"], x["settings"]) == (name, settings)), None)
        yield Case(name, settings, ours, theirs or smacv2_runs(smacv2 / "learning_curves.json", name), paper)


def smacv2_runs(file: Path, name: str) -> list[dict[str, Any]]:
    """The authors' runs of QMIX, in the layout of the others."""
    maps, runs = json.loads(file.read_bytes())["paper_runs"]["maps"], []
    for run in maps.get(name, {}).get("QMIX", ()):
        steps, wins = np.array(run["t_env"]), np.array(run["test_win_rate"])
        ends = range(BIN, MARKS["2M"] + 1, BIN)
        bins = {end: wins[(end - BIN < steps) & (steps <= end)] for end in ends}
        # The published curves are samples of the tests, which leave a few bins empty.
        curve = {"until": ends, "win_rate": [x.mean() if x.size else None for x in bins.values()]}
        runs.append(
            {"curve": curve, "win_rate": {k: wins[abs(steps - x) <= BIN].mean() for k, x in MARKS.items()}}
        )
    return runs


def comparisons(case: Case) -> Iterator[list[str]]:
    scale, form = (100, ".0f") if case.metric == WIN_RATE else (1, ".1f")
    for mark, step in MARKS.items():
        if step > case.end:
            return
        goes_on = step + BIN <= case.end
        ours = case.our_means(step - BIN, step + BIN * goes_on)
        if case.theirs:
            values = [run[THEIR_NAMES[case.metric]].get(mark) for run in case.theirs]
            theirs = np.array([x for x in values if x is not None]) if goes_on else case.their_means(step)
            spread = theirs.std(ddof=1) * (1 / len(ours) + 1 / len(theirs)) ** 0.5
            reach = max(scipy.stats.t.ppf(0.975, len(theirs) - 1) * spread, LEAST_REACH[case.metric])
            centre, low, high, source = (
                theirs.mean(),
                theirs.mean() - reach,
                theirs.mean() + reach,
                len(theirs),
            )
        else:
            assert case.paper
            centre, low, high = (case.paper[key][mark] for key in ("win_rate", "band_low", "band_high"))
            low, high, source = min(low, centre - 0.03), max(high, centre + 0.03), case.paper["seeds"]
        low, high = max(low, 0), min(high, 1 if case.metric == WIN_RATE else np.inf)
        yield [
            *(case.map, case.settings, f"{'wins, %' if scale > 1 else 'return'} at {mark}"),
            ", ".join(format(scale * x, form) for x in ours),
            f"{scale * centre:{form}} ({scale * low:{form}} to {scale * high:{form}})",
            f"{source}" + ", a paper's band" * (not case.theirs),
            "yes" if low <= ours.mean() <= high else "no",
        ]


@matplotlib.rc_context(layout.PAPER_STYLE)
def draw(every: list[Case], path: Path) -> None:
    titles = [
        f"{x.map}\n{x.settings.replace('algo=', '').replace('env_args.game_version=', '')}" for x in every
    ]
    figure, grid = layout.panels(layout.PAGE_WIDTH, titles, share_y=False)
    for axes, case in zip(grid, every, strict=True):
        ends = range(BIN, case.end + 1, BIN)
        middles = np.array(ends) - BIN / 2
        if case.theirs:
            low, mean, high = np.array([(x.min(), x.mean(), x.max()) for x in map(case.their_means, ends)]).T
            axes.fill_between(middles, low, high, color="0.85", linewidth=0)
        else:
            assert case.paper
            mean = np.interp(middles, case.paper["curve"]["t_env"], case.paper["curve"]["win_rate"])
        (game,) = axes.plot(middles, mean, color="0.3")
        ours = axes.plot(middles, [case.our_means(end - BIN, end) for end in ends], color="#0072B2")
        axes.set_ylabel("return" * (case.metric == RETURN))
        plotting.scale_values(axes, case.metric)
        plotting.scale_steps(axes)
    layout.share_legend(
        figure, {"each seed on the simulator": ours[0], "the game: mean and range of its runs": game}
    )
    layout.name_axes(figure, "environment steps", "test win rate")
    figure.savefig(path, dpi=200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="see benchmarks/SOURCES.md")
    parser.add_argument("smacv2", type=Path, metavar="SMACV2_DIR")
    parser.add_argument("--figure", type=Path, default=Path("hard_maps.png"))
    args = parser.parse_args()
    every = list(cases(args.data, args.smacv2))
    rows = [row for case in every for row in comparisons(case)]
    header = ["Map", "Settings", "Measure", "Our seeds", "The game (interval)", "Its runs", "Agrees"]
    print(
        Table("", f"{sum(row[-1] == 'yes' for row in rows)} of {len(rows)} agree.", header, rows).markdown()
    )
    draw(every, args.figure)


if __name__ == "__main__":
    main()
