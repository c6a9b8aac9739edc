"""Prediction with expert advice: rules of aggregation, oracles and wagering."""
