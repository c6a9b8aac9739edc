"""Estimators that fit member models and hand their predictions down."""
