"""One module for each use case. The agents, the API and the command line share them."""
