"""DataHub's special rules for particular aspects. They check a patched value as they do a whole one."""
