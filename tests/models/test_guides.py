import torch

from recipeplan.models.classifier import FastGuide


class Constant:
    def __init__(self, *log_probs):
        self.row, self.read = log_probs, []

    def log_probs(self, steps):
        self.read += steps
        return torch.tensor([self.row] * len(steps))


def test_the_classifier_reads_only_a_step_s_first_word():
    classifier, small = Constant(-1.0, -2.0), Constant(-3.0, -4.0)
    fits = FastGuide(classifier, small).score(["add the", "add", "in a bowl"], [0, 1, 1])
    assert fits.tolist() == [-3, -2, -4]
    assert classifier.read == ["add"]
