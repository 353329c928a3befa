"""The tables of decoders: Liu et al.'s Tables 4 and 6, and the rows that we set beside them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recipeplan.corpora.reading import paper_examples
from recipeplan.experiments.data import prompts_digest, sample
from recipeplan.experiments.outputs import System, outputs_job, write
from recipeplan.experiments.planning import planned
from recipeplan.experiments.run import Run
from recipeplan.recipes.schema import cooking_schema
from recipeplan.recipes.words import words
from recipeplan.runtime.files import write_rows
from recipeplan.store import results
from recipeplan.store.jobs import Job, in_order
from recipeplan.store.results import BASELINES, PLAN_AWARE

Table = dict[str, list[System]]  # each row's systems: one for each seed
_STRICT_TOKENS = 16  # for each stage of the longest plan


def _compared(run: Run, seeds: int, **common: Any) -> Table:
    """The paper's baselines, its method and its oracle."""
    s = run.settings

    def system(method: str, **changes: Any) -> System:
        return System(s.decoding(method, **changes), **common)

    sampled = [system("top-k", seed=seed) for seed in range(s.seed, s.seed + seeds)]
    rows = dict(zip(BASELINES, (sampled, [system("beam")], [system("neurologic")]), strict=True))
    guided = system("plan-aware")
    return rows | {PLAN_AWARE: [guided], results.ORACLE: [replace(guided, plans="oracle")]}


def table_4(run: Run) -> Table:
    return {
        results.GREEDY: [System(run.settings.decoding("greedy"))],
        **_compared(run, run.settings.sampling_seeds),
        results.COPIED: [System(None, model="nearest")],
        results.REFERENCES: [System(None, model="person")],
    }


def controls(run: Run) -> Table:
    """On the sample's head: three rows that may repeat no n-gram, and one on another's plan."""
    s = run.settings
    rows = _compared(run.changed(no_repeat=s.control_no_repeat), 0, recipes=s.control_recipes)
    other = System(s.decoding("plan-aware"), plans="another", recipes=s.control_recipes)
    return {name: rows[name] for name in (*BASELINES[1:], PLAN_AWARE)} | {
        results.OTHER_PLAN: [other]
    }


def rivals(run: Run) -> Table:
    """Our own ways to follow a plan."""
    s = run.settings
    room = max(s.max_new_tokens, _STRICT_TOKENS * run.schema.step_filter.max_steps)
    return {
        results.PLAN_BEAM: [System(s.decoding("plan-beam"))],
        results.ADAPTER: [System(s.decoding(s.adapter_search), model="adapter")],
        results.STRICT: [
            System(s.decoding("strict", max_new_tokens=room), recipes=s.control_recipes)
        ],
    }


def sweep(run: Run) -> Table:
    """Plan-aware decoding of the sample's head at each alpha. Nothing is chosen by it."""
    s, whole = run.settings, table_4(run)
    rows = {
        alpha: [System(s.decoding("plan-aware", alpha=alpha), recipes=s.control_recipes)]
        for alpha in s.alphas
    }
    rows |= {0: whole[results.GREEDY], s.alpha: whole[PLAN_AWARE]}
    return {f"{alpha:g}": rows[alpha] for alpha in sorted(rows)}


def zero_shot(run: Run) -> Table:
    """An instruction-tuned model takes the generator's place, and can also be told the plan."""
    s = run.settings
    run = run.changed(max_new_tokens=s.language_model_tokens, no_repeat=s.control_no_repeat)
    common: dict[str, Any] = {"model": "language_model", "recipes": s.language_model_recipes}
    told = System(run.settings.decoding("greedy"), plan_in_prompt=True, **common)
    return _compared(run, s.language_model_seeds, **common) | {results.IN_PROMPT: [told]}


def tables(run: Run) -> dict[str, dict[str, dict[str, System]]]:
    """Each table's rows, and each row's systems by their names in a results folder."""
    names: dict[System, str] = {}  # a system that two tables show has one name

    def named(start: str, row: str, seeds: list[System]) -> Iterator[tuple[str, System]]:
        for number, system in enumerate(seeds):
            bans = (system.decoding or run.settings).no_repeat
            parts = [*words(f"{start} {row}"), "guarded" if bans else "unguarded"]
            parts += [f"seed-{run.settings.seed + number}"] if number else []
            yield names.setdefault(system, "-".join(parts)), system

    starts = {table_4: "", controls: "control", rivals: "", sweep: "alpha", zero_shot: "zero shot"}
    return {
        table: {row: dict(named(start, row, seeds)) for row, seeds in make(run).items()}
        for table, (make, start) in zip(results.TABLES, starts.items(), strict=True)
    }


def named_systems(run: Run) -> dict[str, System]:
    rows = (seeds for table in tables(run).values() for seeds in table.values())
    return {name: system for seeds in rows for name, system in seeds.items()}


def cases_job(run: Run) -> Job:
    """Each method on the paper's three examples. Another domain has three of its own."""
    rows, examples = table_4(run), paper_examples("liu")
    systems = {name: rows[name][0] for name in (*BASELINES, PLAN_AWARE)}
    is_cooking = run.schema.domain.procedure == cooking_schema().domain.procedure

    def cases() -> Iterator[dict[str, Any]]:
        chosen = examples if is_cooking else sample(run, "validation")[: len(examples)]
        recipes = list(map(run.schema.parsed, chosen))
        plans = {row["id"]: row["plan"] for batch in planned(run, recipes) for row in batch}
        for name, system in systems.items():
            written = in_order(recipes, write(run, system, plans, recipes))
            for recipe, one in zip(recipes, written, strict=True):
                yield {
                    "method": name,
                    "title": recipe.title,
                    "ingredients": recipe.ingredients,
                    "plan": plans[recipe.id],
                    "instructions": one["instructions"],
                    "stages": run.schema.ids(run.tagger.stages(one["instructions"])),
                    "truncated": one["truncated"],
                }

    inputs = {
        "recipes": prompts_digest(examples) if is_cooking else "validation",
        "methods": {name: outputs_job(run, system).key for name, system in systems.items()},
    }
    return Job("cases", 2, inputs, lambda folder: write_rows(folder / "cases.jsonl", cases()))
