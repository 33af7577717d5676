"""How good a model is: metrics, evaluation and comparison."""
