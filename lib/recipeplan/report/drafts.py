"""The candidates of strict decoding at each token."""

from collections.abc import Sequence
from html import escape

from recipeplan.experiments.live import Contender, ExplainedStep
from recipeplan.report.cells import stage_chips
from recipeplan.report.display import show
from recipeplan.stages import Schema

_SHOWN, _LAST_WORDS = 4, 3


def show_drafts(steps: Sequence[ExplainedStep], schema: Schema, source: str) -> None:
    """Each step opens to one line for each token, with that token's best drafts."""
    parts = [
        f'<details class="drafts"{" open" * (number == 1)}><summary>{number}. '
        f"{stage_chips([step.stage], schema).html} {escape(step.text)}</summary><ol>"
        + "".join(f"<li>{''.join(map(_draft, drafts[:_SHOWN]))}</li>" for drafts in step.rounds)
        + "</ol></details>"
        for number, step in enumerate(steps, 1)
    ]
    show(f'{"".join(parts)}<p class="result-source">{escape(source)}</p>')


def _draft(draft: Contender) -> str:
    said = draft.text.split()
    ending = "… " * (len(said) > _LAST_WORDS) + " ".join(said[-_LAST_WORDS:])
    return (
        f'<span class="draft{" kept" * draft.leads_on}">{escape(ending)}<small>'
        f"score {draft.score:.1f} · model {draft.log_prob:.1f}<br>"
        f"stage {draft.fit:.0%} · critic {draft.merit:+.1f}</small></span>"
    )
