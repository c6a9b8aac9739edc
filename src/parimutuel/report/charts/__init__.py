"""Line charts, for the site and for reports: what is drawn, its axes, and its HTML."""
