"""A card in words: the grader's README.md, and what `fit` and `adapt` tell the user."""

import re

from fruitzoo.card import Card, Fruit
from fruitzoo.errors import some_of

_ENOUGH = 0.8  # below this accuracy a fruit needs more photos
_PLENTY = 200  # photos a stage, past which more seldom help


def verdict(fruit: Fruit) -> list[str]:
    """How well a fruit was learned, and what would improve it."""
    if not fruit.photos:
        return ["Known by name alone, from no photos."]
    counts = ", ".join(f"{stage} {count}" for stage, count in zip(fruit.scale, fruit.photos, strict=True))
    lines = [f"{sum(fruit.photos)} photos ({counts})."]
    estimate = fruit.estimate
    if estimate is None or estimate.accuracy is None or estimate.interval is None:
        return [
            *lines,
            "There are too few photos to tell how well it does. It needs more photos: "
            "four or more a stage, each of a different fruit.",
        ]

    low, high = estimate.interval
    lines.append(
        f"Cross-validated accuracy {estimate.accuracy:.0%} on {estimate.photos} photos "
        f"(95% interval {low:.0%} to {high:.0%})."
    )
    if estimate.optimistic:
        lines.append("That is optimistic if several photos show one fruit. Give a group column or --group-by.")
    matrix = estimate.confusion
    pairs = [(matrix[a][b] + matrix[b][a], a, b) for b in range(len(matrix)) for a in range(b)]
    confused = [f"{fruit.scale[a]} with {fruit.scale[b]} ({n})" for n, a, b in sorted(pairs, reverse=True) if n]
    if confused:
        lines.append(f"It confuses {some_of(confused, 3)}.")
    if estimate.suspects:
        lines.append(f"These look mislabelled: {some_of(estimate.suspects, 8)}.")
    if estimate.accuracy < _ENOUGH and min(fruit.photos) < _PLENTY:
        lines.append("It needs more photos, or fewer stages. Until then, many results will be `unsure`.")
    elif estimate.accuracy < _ENOUGH:
        lines.append("Its stages are hard to tell apart in photos, so many results will be `unsure`.")
    return lines


def model_card(card: Card) -> str:
    about, trunk = card.provenance, card.network.trunk
    facts = {
        "Input": f"one photo, stretched to {card.size} × {card.size} sRGB pixels",
        "Base model": trunk and f"{trunk.repo} at {trunk.revision}",
        "Method": about.method,
        "Training data": about.data,
        "Credit": about.credit,
        "Licence": about.licence,
    }
    lines = [f"# {_plain(card.name)}", "", f"A fruitzoo grader of {_plain(card.target)}.", ""]
    lines += [f"- **{key}:** {_plain(value)}" for key, value in facts.items() if value]
    lines += [f"- **Warning:** {_plain(finding)}" for finding in about.findings]
    if card.scores:
        lines += ["", "| Fruit | Accuracy on test photos |", "|---|---|"]
        lines += [f"| {_plain(fruit)} | {score:.1%} |" for fruit, score in card.scores.items()]
    for name, fruit in card.fruits.items():
        stages = [f"{s} ({fruit.source_names[s]})" if s in fruit.source_names else s for s in fruit.scale]
        note = ", with the source's own names" if fruit.source_names else ""
        lines += ["", f"## {_plain(name)}", "", f"- Stages in order{note}: {_plain(', '.join(stages))}."]
        lines += [f"- {_plain(line)}" for line in verdict(fruit)]
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Keep a user's names from being read as Markdown or HTML."""
    return re.sub(r"([\\*\[\]<>|#!])", r"\\\1", " ".join(text.split()))
