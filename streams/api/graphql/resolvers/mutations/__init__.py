"""The mutations, by subject. Each is one transaction, and most are a row that `shapes` makes a resolver."""
