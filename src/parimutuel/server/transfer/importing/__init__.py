"""From a hub's folder, or its `tasks.json` alone, to contests."""
