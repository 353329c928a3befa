"""What a run took to make, from its manifests."""

from typing import Any

from recipeplan.experiments.pipeline import all_stages
from recipeplan.experiments.run import Run
from recipeplan.store import read_manifest


def manifests(run: Run) -> list[dict[str, Any]]:
    return list(map(read_manifest, dict.fromkeys(map(run.folder, all_stages(run)))))


def costs(run: Run) -> dict[str, dict[str, Any]]:
    """For each kind of stage: how many there are, their minutes, and their devices."""
    kinds: dict[str, list[dict[str, Any]]] = {}
    for manifest in manifests(run):
        kinds.setdefault(manifest["stage"], []).append(manifest)
    return {
        name: {
            "Stages": len(group),
            "Minutes": sum(manifest["seconds"] for manifest in group) / 60,
            "Device": "; ".join(sorted({manifest["device"] for manifest in group})),
        }
        for name, group in kinds.items()
    }
