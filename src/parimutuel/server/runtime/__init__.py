"""Running the server: its settings, processes, database upgrades, backups and demo."""
