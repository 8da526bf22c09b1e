"""Plots of models and results, in the manner of scikit-learn's displays."""
