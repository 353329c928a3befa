import math

from recipeplan.decoding.guidance import Step
from recipeplan.writing.guides import ClassifierGuide


class Constant:
    """Sure of the first stage, unless a step holds a question mark."""

    def __init__(self, probability):
        self.probability, self.read = probability, []

    def log_probs(self, steps):
        self.read += steps
        return [[math.log(0.5 if "?" in step else self.probability)] for step in steps]


def test_the_classifier_reads_only_openings_and_what_the_small_model_doubts():
    small, classifier = Constant(0.95), Constant(1)
    steps = [Step(text, 0) for text in ("add the", "add the salt", "in a bowl?")]
    fits = ClassifierGuide(classifier, small).score(steps)
    assert fits[:2] == [0, math.log(0.95)]
    assert classifier.read == ["add the", "in a bowl?"]
