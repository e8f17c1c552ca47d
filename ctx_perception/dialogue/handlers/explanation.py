"""Handles requests to explain a classification, such as "why is this a whisk?"."""

from __future__ import annotations

from ctx_perception.common.ports import RecognitionService
from ctx_perception.common.predictions import ScoreAttribution
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.handlers import queries
from ctx_perception.dialogue.reference_resolution import resolve_unique_match
from ctx_perception.dialogue.text_generation import add_definite_article, add_indefinite_article, format_list
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.language.lambda_terms import Term
from ctx_perception.query.evaluator import Match, QueryEvaluator
from ctx_perception.reply import Reply, Status


def explain_classification(
    evaluator: QueryEvaluator,
    recognizer: RecognitionService,
    queried_labels: frozenset[str],
    taught_labels: list[str],
    subject: Term,
) -> Reply:
    """Return a reply that explains the label of `subject`. Its response map shows the contributing context objects.

    Args:
        queried_labels: The labels that the question's noun denotes.
        taught_labels: The labels of all taught objects.
    """
    target, scene = resolve_unique_match(subject, evaluator).scene_object, evaluator.scene
    explained_label = (
        target.label
        if target.taught and target.label in queried_labels
        else min(queried_labels.intersection(taught_labels), default=None)
    )
    matches = [Match(target, 1.0)]
    if explained_label:
        context = collect_context_labels(target.box, scene.objects)
        _, attribution = recognizer.classify_box(scene.image, target.box, context, explained_label)
        top_labels = _select_top_context_labels(attribution)
        if target.label == explained_label:
            is_name_relevant = attribution.name_logit > DIALOGUE_CONFIG.min_reported_name_logit
            name_clause = ", and the name suits it" if is_name_relevant else ""
            text = f"It looks like what you showed me{name_clause}; {_format_context_clause(top_labels, attribution)}."
        else:
            queried_phrase, predicted_phrase = map(add_indefinite_article, (explained_label, target.label))
            text = f"I do not take it for {queried_phrase}, but for {predicted_phrase}."
        if top_labels and target.label == explained_label:
            logits, weight = attribution.context_logits, DIALOGUE_CONFIG.context_highlight_weight
            context_matches = (
                Match(scene_object, weight * logits[scene_object.base_label or ""] / logits[top_labels[0]])
                for scene_object in scene.objects
                if scene_object is not target and scene_object.base_label in top_labels
            )
            matches += sorted(context_matches, key=lambda match: -match.membership)
    elif normalize_text(target.base_label or "") in queried_labels:
        text = f"My detector calls it {add_indefinite_article(target.base_label)}, and it gives no reasons."
    elif queried_labels:
        text = f"I do not take it for that, but for {add_indefinite_article(target.label)}."
    else:
        text = 'I can give reasons only for names, as in "why is this a whisk".'
    return queries.build_reply(Status.TOLD, text, matches, evaluator)


def _select_top_context_labels(attribution: ScoreAttribution) -> list[str]:
    """Return the context labels with the largest positive logits or, if there are none, the most negative ones."""
    logits = attribution.context_logits
    labels = [label for label, logit in logits.items() if logit > 0] or logits
    ranked_labels = sorted(filter(logits.get, labels), key=lambda label: -abs(logits[label]))
    return ranked_labels[: DIALOGUE_CONFIG.max_reported_context_labels]


def _format_context_clause(top_labels: list[str], attribution: ScoreAttribution) -> str:
    if not top_labels:
        return "I know nothing around it, so context did not count"
    label_list = format_list([add_definite_article(label) for label in top_labels])
    suffix = "" if attribution.context_logits[top_labels[0]] > 0 else ", and against"
    return f"of what is around it, {label_list} counted most{suffix}"
