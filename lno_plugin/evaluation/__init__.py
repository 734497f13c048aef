"""How good an answer is: errors, and the classical predictors that a model has to beat."""
