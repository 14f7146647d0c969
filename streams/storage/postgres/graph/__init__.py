"""The graph index: edges, and the queries over them."""
