"""Teach a grader new fruits from labelled photos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from msgspec.structs import replace

from fruitzoo import examples as memory
from fruitzoo import scale as scales
from fruitzoo.calibration import groups_of
from fruitzoo.card import Finding, NetworkCard, PromptedCard
from fruitzoo.data.labelled import Labelled, by_fruit, of_fruit, rank, read_pixels, with_fruit_names
from fruitzoo.data.splits import for_training
from fruitzoo.errors import FruitzooError
from fruitzoo.evaluation.audit import Audit, too_few
from fruitzoo.folder import EXAMPLES, SEEN, Contents, assemble, without_export
from fruitzoo.runtimes import Prompts, Runtime, with_torch
from fruitzoo.scale import Scale
from fruitzoo.seen import dump_marks, stored_marks
from fruitzoo.teach import MAX_IN_PROMPT, taught_stages, teach, teach_in_context


@dataclass(frozen=True)
class Lesson:
    """One fruit's new photos, and the scale that they and its earlier ones lie on."""

    fruit: str
    photos: Sequence[Labelled]
    order: Scale

    @property
    def stages(self) -> list[str]:
        return [self.order[rank(photo, self.order)] for photo in self.photos]


def plan(
    base: Contents[NetworkCard],
    photos: Sequence[Labelled],
    data: str | PathLike[str],
    fruit: str | None,
    scale: Sequence[str] | str | None,
) -> list[Lesson]:
    """Sort the photos into lessons, and refuse a wrong label before any is read."""
    # The zoo's graders come with no examples, so their fruits are left behind.
    earlier = {known: base.card.fruits[known].scale for known in memory.stored_examples(base)}
    photos = for_training(of_fruit(photos, fruit) if fruit else photos)
    fruits = by_fruit(with_fruit_names(photos, data, earlier))
    declared = None if scale is None else scales.declare(scale)
    if declared:
        known = [stage for name in fruits for stage in earlier.get(name, ())]
        _check_all_shown(declared, [*known, *(photo.stage for photo in photos)], photos)
    return [
        Lesson(name, some, _order(some, declared, earlier.get(name, ()), base.card.scale))
        for name, some in fruits.items()
    ]


def adapt(
    base: Contents[NetworkCard],
    open_runtime: Callable[[], Runtime],
    lessons: Sequence[Lesson],
    inner_steps: int,
    name: str | None,
) -> Contents[NetworkCard]:
    """See `Grader.adapt`."""
    prompted = isinstance(base.card, PromptedCard)
    if prompted and (inner_steps or max(len(lesson.photos) for lesson in lessons) > MAX_IN_PROMPT):
        raise FruitzooError(
            f"A prompt holds at most {MAX_IN_PROMPT} photos of a fruit, and takes no gradient steps. "
            "Give fewer, or train the model with `fruitzoo fit`."
        )
    seen = dump_marks((photo.sample for lesson in lessons for photo in lesson.photos), stored_marks(base))
    base = Contents(base.card, {**base.files, SEEN: seen})
    if inner_steps:
        if inner_steps < 0 or len(lessons) > 1:
            raise FruitzooError("--inner-steps takes a positive number, and adapts to one fruit: name it with --fruit.")
        card = _card_for(
            base.card, [lessons[0].fruit], name, f"{inner_steps} gradient steps", base.card.provenance.findings
        )
        pytorch = with_torch(base)
        return pytorch.adapt_by_gradient(base, pytorch.rebuild(base), card, lessons[0], inner_steps)

    runtime, heads, examples = open_runtime(), base.heads(), memory.stored_examples(base)
    fruits, audit = {known: base.card.fruits[known] for known in examples}, Audit()
    for lesson in lessons:
        pixels = audit.watch(lesson.photos, read_pixels(lesson.photos, base.card.size))
        new = memory.encode(runtime, lesson.photos, pixels, lesson.stages, copies=0 if prompted else None)
        known = lesson.fruit
        examples[known] = memory.add(memory.respelled(examples.get(known, []), lesson.order), new)
        scale = taught_stages(known, [example.record.stage for example in examples[known]], lesson.order)
        if isinstance(runtime, Prompts):
            fruits[known], heads[known] = teach_in_context(runtime, known, examples[known], scale)
        else:
            fruits[known], heads[known] = teach(examples[known], scale, base.card.blocks)

    how = "example photos in the prompt" if prompted else "a closed-form ordinal head"
    card = _card_for(base.card, list(fruits), name, how, _findings(base.card.provenance.findings, audit, examples))
    unchanged = set(fruits) - {lesson.fruit for lesson in lessons}
    scores = {known: score for known, score in base.card.scores.items() if known in unchanged}
    files = without_export(base.files)
    return assemble(
        replace(card, fruits=fruits, scores=scores), files | {EXAMPLES: memory.dump_examples(examples)}, heads
    )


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


def _findings(
    earlier: Sequence[Finding], audit: Audit, examples: Mapping[str, Sequence[memory.Example]]
) -> list[Finding]:
    """The audit has seen only the new photos, so whether there are too few is told from all the examples."""
    findings = [finding for finding in dict.fromkeys([*earlier, *audit.quick_findings()]) if finding.code != "too_few"]
    for name, some in examples.items():
        records = [example.record for example in some]
        stages = [record.stage for record in records]
        findings += too_few(name, dict.fromkeys(stages), zip(stages, groups_of(records), strict=True))
    return findings


def _card_for(
    base: NetworkCard, fruits: Sequence[str], name: str | None, how: str, findings: list[Finding]
) -> NetworkCard:
    step, about = f"Adapted with {how}.", base.provenance
    method = about.method if step in about.method else f"{about.method} {step}".strip()
    about = replace(about, method=method, findings=findings)
    return replace(base, name=name or "+".join(fruits), scores={}, provenance=about, export=None, engine=None)
