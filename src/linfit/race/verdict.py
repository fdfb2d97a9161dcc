"""Who won a race, by what factor and why: in a sentence or two, from the runs' own figures."""

from collections.abc import Sequence

from linfit.errors import counted, listed
from linfit.race.race_result import Finish, RaceProblem, RaceRun
from linfit.race.ranking import is_level, is_lost
from linfit.report.document import Figures

_MOST_NAMED = 4


def verdict(problem: RaceProblem, order: Sequence[RaceRun], figure: Figures) -> str:
    """`order` is the finishing order."""
    line = f"a gap of {problem.finish_gap:g}"
    if problem.starts_finished:
        return f"The start is already within {line}, so there is nothing to race for, and no winner."
    finishers = [(run, run.finish) for run in order if run.finish]
    if not finishers:
        nearest = [run for run in order[:1] if not is_lost(run)]
        closest = "".join(f" {run.solver} came nearest, at {figure(run.run.gap, 2)}." for run in nearest)
        return f"No run reached {line}, so there is no winner.{closest}"
    (winner, finish), *others = finishers
    won = (
        f"{winner.solver} {'won, reaching' if len(order) > 1 else 'reached'} {line} in {_spent(winner, finish, figure)}"
    )
    if not others:
        return f"{won}. No other run got there." if len(order) > 1 else f"{won}."
    level = [run.solver for run, _ in others if is_level(run, winner)]
    behind = [(run, other) for run, other in others if run.solver not in level]
    tied = f" Too close to tell from it: {listed(level, _MOST_NAMED)}." if level else ""
    rivals = behind[:1] + behind[1:][-1:]
    if problem.rank != "time":
        needs = [f"{run.solver} needs {_spent(run, other, figure)}" for run, other in rivals]
        return (
            won + f", where {listed(needs)}" * bool(needs) + "." + tied.replace("Too close to tell from", "Level with")
        )
    if not behind:
        return f"{won}.{tied}{_shared(winner, finish)}"
    factors = [f"{_factor(other.seconds / finish.seconds)} times as fast as {run.solver}" for run, other in rivals]
    why = _reason(winner, finish, *behind[0], figure)
    return f"{won}: {listed(factors)}. {why}{tied}{_shared(winner, finish)}"


def _spent(run: RaceRun, finish: Finish, figure: Figures) -> str:
    if run.ranked_by == "passes":
        return f"{figure(finish.passes)} {'pass' if finish.passes == 1 else 'passes'}"
    return f"{figure(finish.seconds, 2)} s" if run.ranked_by == "time" else _iterations(run, finish)


def _reason(winner: RaceRun, first: Finish, rival: RaceRun, finish: Finish, figure: Figures) -> str:
    """Seconds are set-up plus iterations times their cost. This names the part that explains most of the lead."""
    own_steps = _step_seconds(winner, first)
    rival_steps = _step_seconds(rival, finish)
    if (finish.seconds - rival_steps) - (first.seconds - own_steps) > rival_steps - own_steps:
        if "rows" in rival.set_up and "rows" not in winner.set_up:
            return f"It works on the summary alone, where {rival.solver} must first load the rows."
        if "summary" not in winner.set_up and "summary" in rival.set_up:
            return f"It needs no summary, which {rival.solver} must first make."
        return f"It needs less set-up than {rival.solver}."
    fewer = finish.iterations / first.iterations
    cheaper = rival_steps / own_steps / fewer
    needs = f"{rival.solver} needs {_iterations(rival, finish)}"
    if winner.run.iterative is None and fewer > 1:
        return f"It solves the problem directly, where {needs}."
    if fewer >= cheaper:
        return f"It needs only {_iterations(winner, first)}, where {needs}."
    if fewer < 1:
        return (
            f"It needs {_iterations(winner, first)} to the {finish.iterations:,} of {rival.solver}, but cheaper ones."
        )
    costs = figure(own_steps / first.iterations, 2), figure(rival_steps / finish.iterations, 2)
    return f"Each of its steps takes {costs[0]} s, and each of {rival.solver}'s {costs[1]} s."


def _shared(winner: RaceRun, finish: Finish) -> str:
    share = winner.set_up.get("summary", 0) / finish.seconds
    return (
        f" The summary, which linfit's solvers all need, is {min(share, 0.99):.0%} of its time." if share > 0.5 else ""
    )


def _step_seconds(run: RaceRun, finish: Finish) -> float:
    return max(finish.seconds - sum(run.set_up.values()), 1e-9)


def _iterations(run: RaceRun, finish: Finish) -> str:
    stochastic = run.run.iterative is not None and run.run.iterative.stochastic
    return counted(finish.iterations, "epoch" if stochastic else "iteration")


def _factor(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
