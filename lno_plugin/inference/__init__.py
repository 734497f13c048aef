"""What is done with trained models: prediction, ensembles and their intervals."""
