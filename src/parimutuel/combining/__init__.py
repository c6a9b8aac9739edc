"""The one way in which every job combines: set the wild values aside, learn, and predict."""
