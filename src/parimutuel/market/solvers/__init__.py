"""From beliefs and wealth to the prices that clear the market.

The formulas share one notation. P is a belief, W a wealth, and b = 1/η. c is a price, and u its
logarithm. t counts rows, i agents and k classes.
"""
