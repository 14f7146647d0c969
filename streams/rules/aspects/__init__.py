"""DataHub's special rules for particular aspects. They judge a patched value as they judge a whole one."""
