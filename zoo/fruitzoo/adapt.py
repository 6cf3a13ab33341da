"""Teach a grader new fruits from labelled photos."""

from collections.abc import Sequence
from os import PathLike

from msgspec.structs import replace

from fruitzoo import examples as memory
from fruitzoo import scale as scales
from fruitzoo.card import Card
from fruitzoo.data.labelled import Labelled, by_fruit, of_fruit, rank, read_pixels, with_fruit_names
from fruitzoo.data.splits import for_training
from fruitzoo.errors import FruitzooError
from fruitzoo.folder import EXAMPLES, Contents, assemble
from fruitzoo.runtimes import Runtime, with_torch
from fruitzoo.scale import Scale
from fruitzoo.teach import taught_stages, teach


def adapt(
    base: Contents,
    runtime: Runtime,
    photos: Sequence[Labelled],
    data: str | PathLike[str],
    *,
    fruit: str | None,
    scale: Sequence[str] | str | None,
    inner_steps: int,
    name: str | None,
) -> Contents:
    """See `Grader.adapt`."""
    # The zoo's graders come with no examples, so their fruits are left behind.
    examples = memory.parse_examples(base.read(EXAMPLES)) if EXAMPLES in base.files else {}
    fruits = {known: entry for known, entry in base.card.fruits.items() if known in examples}
    examples = {known: examples[known] for known in fruits}
    photos = for_training(of_fruit(photos, fruit) if fruit else photos)
    lessons = by_fruit(with_fruit_names(photos, data, fruits))
    declared = None if scale is None else scales.declare(scale)
    if declared:
        earlier = [stage for known in lessons if known in fruits for stage in fruits[known].scale]
        _check_all_shown(declared, [*earlier, *(photo.stage for photo in photos)], photos)
    orders = {
        known: _order(lesson, declared, fruits[known].scale if known in fruits else (), base.card.scale)
        for known, lesson in lessons.items()
    }

    if inner_steps:
        if inner_steps < 0 or len(lessons) > 1:
            raise FruitzooError("--inner-steps takes a positive number, and adapts to one fruit: name it with --fruit.")
        ((known, lesson),) = lessons.items()
        card = _card_for(base.card, [known], name, f"{inner_steps} gradient steps")
        return with_torch().adapt_by_gradient(
            base, with_torch().rebuild(base), card, lesson, orders[known], inner_steps
        )

    heads = base.heads()
    for known, lesson in lessons.items():
        order = orders[known]
        stages = [order[rank(photo, order)] for photo in lesson]
        new = memory.encode(runtime, lesson, read_pixels(lesson, base.card.size), stages)
        examples[known] = memory.add(memory.respelled(examples.get(known, []), order), new)
        taught = taught_stages(known, [example.record.stage for example in examples[known]], order)
        fruits[known], heads[known] = teach(examples[known], taught, base.card.blocks)

    card = _card_for(base.card, list(fruits), name, "a closed-form ordinal head")
    scores = {known: score for known, score in base.card.scores.items() if known in fruits and known not in lessons}
    files = {**base.files, EXAMPLES: memory.dump_examples(examples)}
    return assemble(replace(card, fruits=fruits, scores=scores), files, heads)


def _check_all_shown(declared: Scale, labels: Sequence[str], photos: Sequence[Labelled]) -> None:
    for photo in photos:
        rank(photo, declared)
    shown = {scales.spelling(label) for label in labels}
    if empty := [stage for stage in declared if scales.spelling(stage) not in shown]:
        raise FruitzooError(f"There are no photos of {', '.join(empty)}. Add some, or leave it off the scale.")


def _order(lesson: Sequence[Labelled], declared: Scale | None, earlier: Scale, trained: Scale) -> Scale:
    """The scale for a fruit's new photos, which must also hold the stages that it was taught `earlier`."""
    if declared is None:
        return scales.infer([*earlier, *(photo.stage for photo in lesson)], [earlier, trained])
    if lost := [stage for stage in earlier if not scales.find(stage, declared)]:
        raise FruitzooError(
            f"The grader has {lesson[0].fruit} photos of {', '.join(lost)}, which the new scale lacks. "
            "Add them to the scale, or start again from the base grader."
        )
    return declared


def _card_for(base: Card, fruits: Sequence[str], name: str | None, how: str) -> Card:
    step = f"Adapted with {how}."
    method = base.provenance.method if step in base.provenance.method else f"{base.provenance.method} {step}"
    return replace(
        base,
        name=name or "+".join(fruits),
        scores={},
        provenance=replace(base.provenance, method=method.strip()),
    )
