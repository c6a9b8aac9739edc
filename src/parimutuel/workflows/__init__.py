"""Whole jobs: tables in, a result out. They print and write nothing."""
