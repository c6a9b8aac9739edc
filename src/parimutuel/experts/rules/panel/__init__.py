"""The parts of the second design of `auto`, which learns across series.

Each part remembers the same things twice: for the round's own series, and in common for all.
Within a date it only adds to sums, and uses only what the round's memo holds, so the order in
which truths come in does not matter. The past is discounted when a new date begins.

Saved files depend on all this arithmetic: a change to it is a new `design`.
"""
