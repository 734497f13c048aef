"""Trained models that answer from sensors: chained, averaged, and with error bars."""
