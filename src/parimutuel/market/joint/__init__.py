"""Markets whose goods are the joint outcomes of several variables."""
