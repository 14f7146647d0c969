"""The use cases, by subject. The agents, the API and the command line share them."""
