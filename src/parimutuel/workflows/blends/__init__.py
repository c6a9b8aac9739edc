"""The steps of `blend`: reading, fitting, assessing, predicting and saving."""
