"""Fitting a blend to rows that come in no order, and deciding what to submit for a metric."""
