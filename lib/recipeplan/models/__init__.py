"""Loading and running the planners, the classifier, the generator and the evaluators."""
