import math

from recipeplan.scorers import fast_guide


class Constant:
    """Sure of the first stage, unless a step holds a question mark."""

    def __init__(self, probability):
        self.probability, self.read = probability, []

    def log_probs(self, steps):
        self.read += steps
        return [[math.log(0.5 if "?" in step else self.probability)] for step in steps]


def test_the_classifier_reads_only_openings_and_what_the_small_model_doubts():
    small, classifier = Constant(0.95), Constant(1)
    fits = fast_guide(small, classifier)(["add the", "add the salt", "in a bowl?"], [0] * 3)
    assert fits[:2] == [0, math.log(0.95)]
    assert classifier.read == ["add the", "in a bowl?"]
