"""The steps of `forecast`: its method, and the job in this process or on a cluster."""
