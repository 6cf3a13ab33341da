"""Train a `features` grader with scikit-learn. Nothing here imports torch."""
