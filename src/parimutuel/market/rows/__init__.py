"""A job's rows, a batch at a time, in this process or on a Dask cluster."""
