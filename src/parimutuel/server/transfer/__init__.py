"""Contests in and out: downloads, exports, and hubs' folders."""
